from sonax.text.subtitles import Segment, srt, vtt

SEGMENTS = [Segment(-0.1, 59.9996, " a\r\n\r\nb "), Segment(60, 61, " "), Segment(3725.5, 3725.5, "<i> & -->")]


def test_srt():
    assert srt(SEGMENTS) == (
        "1\n00:00:00,000 --> 00:01:00,000\na\nb\n\n2\n01:02:05,500 --> 01:02:05,501\n<\u2060i> & --\u2060>\n\n"
    )


def test_vtt():
    assert vtt(SEGMENTS) == (
        "WEBVTT\n\n00:00:00.000 --> 00:01:00.000\na\nb\n\n01:02:05.500 --> 01:02:05.501\n&lt;i&gt; &amp; --&gt;\n\n"
    )
