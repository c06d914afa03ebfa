# voice-small with a flow-matching head over the latent of all 32 of Mimi's codebooks.
extends: voice-small
model:
  head: flow_head:FlowHead
  head_hidden: 384
  head_options: {axes: 192, blocks: 2, steps: 8}
train: {steps: 4400}
sampling: {temperature: 0.5}
