"""The pages in a real browser, opened from disk as users open them."""

import os
import shutil

import numpy as np
import pytest

import sonax
from sonax.audio.wave import Audio
from sonax.corpus import Clip, Row, report
from sonax.evaluation import cards

SCRIPT = "<script>document.title='x'</script>"
PLAY = """async (audio) => {
  await audio.play();
  await new Promise((moved) => audio.addEventListener("timeupdate", () => audio.currentTime > 0 && moved()));
  return audio.duration;
}"""


@pytest.fixture(scope="module")
def browser():
    if not (program := next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("needs Chromium on the PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"]
        yield playwright.chromium.launch(executable_path=program, args=flags).new_page()


@pytest.fixture
def page(browser):
    """No script may fail, and nothing may be refused or missing."""
    problems = []
    browser.on("pageerror", lambda error: problems.append(error))
    browser.on("console", lambda message: problems.append(message.text))
    yield browser
    assert not problems


def tone(seconds):
    return Audio(0.3 * np.sin(np.arange(int(8000 * seconds), dtype=np.float32)), 8000)


def test_an_evaluation_marks_sorts_and_filters(page, scored, tmp_path):
    (tmp_path / "utt2spk").write_text("u0 ann\nu1 ben\nu2 ann\n")
    scored(["one two three four", f"yes {SCRIPT}", "red green"], ["one three for", f"yes {SCRIPT}", "a b red green"])
    page.goto((tmp_path / "out" / "index.html").as_uri())

    def shown():
        return [text.split()[0] for text in page.locator(".card:not([hidden]) h3").all_text_contents()]

    assert page.title() == "Evaluation · sonax" and SCRIPT in page.text_content(".cards")
    marks = [page.locator(f".card {tag}").all_text_contents() for tag in ("del", "ins", "mark")]
    assert shown() == ["u2", "u0", "u1"] and marks == [["two"], ["a", "b"], ["forfour"]]
    page.select_option("[name=key]", label="model: WER")
    assert shown() == ["u1", "u0", "u2"]
    page.select_option("[name=key]", label="corpus order")
    page.check("[name=reversed]")
    assert shown() == ["u2", "u1", "u0"]
    page.check("[name=wrong]")
    assert shown() == ["u2", "u0"]
    page.fill("[name=find]", "GREEN")
    assert shown() == ["u2"] and page.locator(".card:visible").count() == 1
    page.select_option("[name=speaker]", "ben")
    assert shown() == [] and page.text_content("output") == "0 of 3"


def test_a_comparison_plays_each_system_side_by_side(page, lab, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cards, "EMBEDDED", 0)
    monkeypatch.setattr(cards, "FIRST", 1)
    for system, seconds in ("corpus", 1), ("short #1", 2), ("long", 3):
        for number, name in enumerate("ab"):
            tone(seconds * (1 + number)).save(f"{system}/{name}.wav")
            (tmp_path / "corpus" / f"{name}.txt").write_text("Hello.")
    for system in "short #1", "long":
        sonax.evaluate(system, "corpus", f"scores/{system}", metrics="metric_lab:Seconds")
    sonax.compare(["scores/short #1", "scores/long"], "both", trust=["metric_lab"])
    page.goto((tmp_path / "both" / "index.html").as_uri())
    assert page.locator(".card").first.locator("b").all_text_contents() == ["short #1", "long", "recording"]
    players = page.locator("audio").all()
    assert [player.get_attribute("src")[:5] for player in players] == ["../sh", "../lo", "../co", *["data:"] * 3]
    assert [player.evaluate(PLAY) for player in players] == pytest.approx([4, 6, 2, 2, 3, 1], abs=0.15)
    assert page.evaluate("[...document.querySelectorAll('audio')].slice(0, -1).every((audio) => audio.paused)")
    assert len({player.bounding_box()["y"] for player in players[:3]}) == 1


def test_the_corpus_report_plays_its_samples_and_findings(page, tmp_path):
    clips = [Clip(Row("a", SCRIPT, "m:1", tone(2), seconds=9), tone(2))]
    report.write_report(tmp_path, map(report.measure, clips), [], [(SCRIPT, np.eye(9), tone(1))], {}, lambda _: clips)
    page.goto((tmp_path / "report.html").as_uri())
    assert [player.evaluate(PLAY) for player in page.locator("audio").all()] == pytest.approx([1, 2], abs=0.15)
    assert page.title() == "Corpus report · sonax" and page.text_content("figcaption") == SCRIPT


def test_a_page_is_bounded_and_has_the_worst_and_the_first(scored, tmp_path, monkeypatch):
    monkeypatch.setattr(cards, "SHOWN", 30)
    scored(["yes"] * 50, ["yes " + "no " * number for number in range(50)])
    shown = [part.split()[0] for part in (tmp_path / "out" / "index.html").read_text().split("<h3>")[1:]]
    assert shown == [f"u{number}" for number in (*range(49, 24, -1), *range(5))]
