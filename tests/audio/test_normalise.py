import numpy as np
import pytest

from sonax.audio.normalise import Normaliser
from sonax.errors import InputError


@pytest.fixture
def clips():
    """A mean so large that E[x²] - mean² would cancel in float32, and a constant bin."""
    rng = np.random.default_rng(0)
    return [rng.normal([3000, n, 7.3], [0.5, 2, 0], (n, 3)).astype(np.float32) for n in (50, 1, 300)]


def test_utterance(clips):
    exact = clips[2].astype(np.float64)
    centred, std = exact - exact.mean(0), np.maximum(exact.std(0), 1e-5)
    np.testing.assert_allclose(Normaliser()(clips[2]), centred / std, atol=1e-3)
    np.testing.assert_allclose(Normaliser(norm_vars=False)(clips[2]), centred, atol=1e-3)
    np.testing.assert_allclose(Normaliser(norm_means=False)(clips[2]), exact / std, rtol=1e-4)


@pytest.mark.parametrize(("kind", "floor"), [("global", 1e-4), ("sampled", 1e-14)])
def test_fitted_statistics_survive_a_file(clips, tmp_path, kind, floor):
    Normaliser.fit(kind, iter(clips)).save(tmp_path / "cmvn")
    pooled, stored = np.concatenate(clips).astype(np.float64), np.load(tmp_path / "cmvn")
    assert stored["mean"].dtype == stored["std"].dtype == np.float32
    np.testing.assert_allclose(stored["mean"], pooled.mean(0), rtol=1e-6)
    np.testing.assert_allclose(stored["std"], [*pooled.std(0)[:2], floor], rtol=1e-6)
    loaded = Normaliser.load(kind, tmp_path / "cmvn")
    np.testing.assert_allclose(loaded(clips[0]), (clips[0] - stored["mean"]) / stored["std"], rtol=1e-6)
    with pytest.raises(InputError, match="fitted on 3 bins"):
        loaded(np.zeros((4, 1)))


@pytest.mark.parametrize(
    "arrays", [{"mean": [0.0]}, {"mean": [0.0], "std": [0.0]}, {"mean": np.array([{}]), "std": [1.0]}]
)
def test_bad_statistics_name_their_file(tmp_path, arrays):
    np.savez(tmp_path / "bad.npz", **arrays)
    with pytest.raises(InputError, match="bad.npz"):
        Normaliser.load("global", tmp_path / "bad.npz")


def test_missing_statistics():
    with pytest.raises(InputError, match="needs statistics"):
        Normaliser("global")
    with pytest.raises(InputError, match="no frames"):
        Normaliser.fit("global", [])


def test_statistics_may_lie_under_the_home_folder(clips, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    (fitted := Normaliser.fit("global", clips)).save("~/cmvn.npz")
    np.testing.assert_array_equal(np.load(tmp_path / "home/cmvn.npz")["mean"], fitted.mean)
    np.testing.assert_array_equal(Normaliser.load("global", "~/cmvn.npz").mean, fitted.mean)
