"""Writes a tiny CSM with random weights, and what transformers computes with it. Needs the `bench` extra.

usage: make_csm.py            writes the folder csm
       make_csm.py EXPORT     prints the codes that transformers gives with a folder that sonax exported
"""

import sys

import numpy as np
import tokenizers
import torch
import transformers as hf
from make_models import HERE, SAMPLE, randomised, sample_clips

FOLDER = HERE / "csm"
TEXTS = ("The baker left.", '"A thin fog," he said.', "Would you rather walk?")
SPECIALS = ["<|begin_of_text|>", "<|end_of_text|>", "<|AUDIO|>", "<|audio_eos|>"]
TEMPLATE = (
    "{% for turn in messages %}{{ bos_token }}[{{ turn.role }}]{{ turn.content[0].text }}{{ eos_token }}"
    "{% if turn.content | length > 1 %}<|AUDIO|><|audio_eos|>{% endif %}{% endfor %}"
)


def processor():
    backend = tokenizers.ByteLevelBPETokenizer()
    backend.train([str(SAMPLE / "sentences.txt")], 280, special_tokens=SPECIALS, show_progress=False)
    ends = {"bos_token": SPECIALS[0], "eos_token": SPECIALS[1], "pad_token": SPECIALS[1]}
    tokenizer = hf.PreTrainedTokenizerFast(tokenizer_object=backend._tokenizer, **ends)
    return hf.CsmProcessor(hf.EncodecFeatureExtractor(), tokenizer, TEMPLATE)


def llama(width, heads, original):
    """Of the four rotary frequencies, one stays, one is slowed in part and two are slowed in full."""
    rope = {"rope_type": "llama3", "rope_theta": 100.0, "factor": 4.0, "original_max_position_embeddings": original}
    rope |= {"low_freq_factor": original / 32, "high_freq_factor": original / 8}
    sizes = {"hidden_size": width, "intermediate_size": 20, "num_attention_heads": heads, "num_key_value_heads": 2}
    return sizes | {"head_dim": 8, "rope_parameters": rope, "num_codebooks": 4, "vocab_size": 19}


def model():
    widths = {"hidden_size": 8, "codebook_dim": 6, "vector_quantization_hidden_dimension": 6}
    widths |= {"upsample_groups": 8, "intermediate_size": 8, "num_attention_heads": 1, "num_key_value_heads": 1}
    codec = hf.MimiConfig(num_filters=2, num_hidden_layers=1, num_quantizers=4, codebook_size=16, **widths)
    depth = hf.CsmDepthDecoderConfig(backbone_hidden_size=16, num_hidden_layers=1, **llama(12, 4, 16))
    ids = {"bos_token_id": 0, "pad_token_id": 1, "audio_token_id": 2, "audio_eos_token_id": 3}
    parts = {"codec_config": codec, "depth_decoder_config": depth, "codebook_pad_token_id": 18}
    config = hf.CsmConfig(text_vocab_size=280, num_hidden_layers=2, **llama(16, 6, 64), **ids, **parts)
    made = randomised(hf.CsmForConditionalGeneration(config), 0.3)
    made.lm_head.weight[16:] = made.depth_decoder.codebooks_head.weight[..., 16:] = 0  # ids that the codec lacks
    for name, tensor in made.codec_model.state_dict().items():
        if name.endswith("cluster_usage"):
            tensor.fill_(1)
        elif name.endswith("conv.bias"):
            tensor.zero_()  # or every frame would have the same codes
    return made


def conversation(reader, speakers, clips, **options):
    turns = [{"role": role, "content": [{"type": "text", "text": TEXTS[n]}]} for n, role in enumerate(speakers)]
    for turn, clip in zip(turns, clips, strict=False):
        turn["content"].append({"type": "audio", "audio": clip})
    return reader.apply_chat_template(turns, tokenize=True, return_dict=True, processor_kwargs=options)


def greedy(speaker, inputs):
    speaker.depth_decoder.generation_config.do_sample = False
    return speaker.generate(
        **inputs, do_sample=False, max_new_tokens=12, output_audio=True, return_dict_in_generate=True
    )


def main(export=None):
    if not export:
        model().save_pretrained(FOLDER)
        processor().save_pretrained(FOLDER)
    speaker, loading = hf.CsmForConditionalGeneration.from_pretrained(export or FOLDER, output_loading_info=True)
    reader = hf.AutoProcessor.from_pretrained(export or FOLDER)
    assert not any(loading.values()), loading
    alone = greedy(speaker, conversation(reader, "1", [])).sequences[0].numpy()
    if export:
        return print(alone.tolist())
    clips = [clip[: frames * 1920] for clip, frames in zip(sample_clips(2, 24_000), (9, 7), strict=True)]
    inputs = conversation(reader, "01", clips, output_labels=True)
    scored, reply = speaker(**inputs), greedy(speaker, conversation(reader, "010", clips))
    codes = [speaker.codec_model.encode(torch.tensor(clip)[None, None]).audio_codes[0].T for clip in clips]
    found = {"texts": TEXTS, "ids": inputs.input_ids[0], "codes": torch.cat(codes), "alone": alone}
    found |= {"reply": reply.sequences[0], "audio": reply.audio[0][::53], "loss": scored.loss}
    found |= {"first": scored.logits[0], "rest": scored.depth_decoder_logits, "depth_loss": scored.depth_decoder_loss}
    return np.savez_compressed(FOLDER / "expected.npz", **{name: np.asarray(value) for name, value in found.items()})


if __name__ == "__main__":
    main(*sys.argv[1:])
