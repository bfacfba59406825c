import numpy as np
import pytest
from arch.data import sp500
from scipy.signal import lfilter
from scipy.stats import ttest_ind

from benchmarks.two_sample import garch
from detectors.regimes.hindsight import deals
from detectors.regimes.hindsight.persistence import understatements
from detectors.regimes.hindsight.two_sample import compare_markets, compare_returns
from detectors.signatures.kernel import signature_kernel
from detectors.signatures.mmd import signature_mmd
from tests.detectors.signatures.answers import walks


def prices(returns):
    return 100 * np.exp(0.01 * np.cumsum(returns, axis=0))


def noise(seed, bars=1000, assets=3):
    return np.random.default_rng(seed).standard_normal((bars, assets))


def autoregressive(shocks, phi):
    return lfilter([np.sqrt(1 - phi**2)], [1, -phi], shocks, axis=0)


def test_size_is_right_when_moves_and_volatility_both_persist(monkeypatch):
    monkeypatch.setattr(deals, "DEALS", 400)

    def market(seed):
        moves, volatility = noise(seed, 700, 2).T
        return prices((autoregressive(moves, 0.5) * np.exp(0.5 * autoregressive(volatility, 0.97)))[200:])

    p_values = np.array([compare_markets(market(seed), market(seed + 1000)).p_value for seed in range(150)])
    assert np.mean(p_values <= 0.05) < 0.1
    assert 0.3 < np.mean(p_values <= 0.5) < 0.65


def test_size_is_right_on_two_single_years_of_long_volatility_memory(monkeypatch):
    monkeypatch.setattr(deals, "DEALS", 400)
    rng, year = np.random.default_rng(0), garch(0.08, 0.91)
    assert np.mean([compare_returns(year(rng, 250), year(rng, 250)).p_value <= 0.05 for _ in range(300)]) < 0.085


def test_memory_does_not_excuse_2008():
    closes = sp500.load()["Close"]
    assert compare_markets(closes["2005"], closes["2008"]).differences[0].cause == "volatility"


def test_a_member_with_missing_prices_gets_no_fatter_tails():
    patchy = prices(noise(1, 2000))
    patchy[np.random.default_rng(2).random(2000) < 0.3, 1] = np.nan
    assert compare_markets(prices(noise(0)), patchy).p_value > 0.05


@pytest.mark.parametrize(
    ("change", "measure", "members", "lag", "value"),
    [
        (lambda z: 2 * z[:, 1], "volatility", (1,), 0, 0.02),
        (lambda z: z[:, 1] + 0.6, "drift", (1,), 0, 0.006),
        (lambda z: 0.6 * z[:, 0] + 0.8 * z[:, 1], "correlation", (0, 1), 0, 0.6),
        (lambda z: autoregressive(z[:, 1], -0.5), "autocorrelation", (1,), 1, -0.5),
        (lambda z: 0.6 * np.roll(z[:, 2], 3) + 0.8 * z[:, 1], "lead-lag", (2, 1), 3, 0.6),
        (lambda z: np.sign(z[:, 1]), "kurtosis", (1,), 0, 1),
    ],
)
def test_names_the_difference(change, measure, members, lag, value):
    second = noise(1)
    second[:, 1] = change(second)
    result = compare_markets(prices(noise(0)), prices(second))
    found = result.differences[0]
    assert result.p_value <= found.p_value < 0.01
    assert (found.measure, found.members, found.lag) == (measure, members, lag)
    assert found.after == pytest.approx(value, rel=0.2)
    assert {each.cause for each in result.differences} == {found.cause}


def test_a_normal_generator_is_told_from_the_sp500():
    closes = sp500.load()["Close"].to_numpy()
    returns = np.diff(np.log(closes))
    result = compare_markets(closes, np.exp(np.cumsum(returns.mean() + returns.std() * noise(0, 5000, 1))))
    assert result.mmd > 0
    assert {"kurtosis", "clustering", "leverage"} <= {found.measure for found in result.differences}


def test_a_history_does_not_differ_from_itself_at_any_price_scale():
    result = compare_markets(prices(noise(0)), 1e-6 * prices(noise(0)))
    assert result.p_value > 0.99
    assert not result.differences


def test_constant_and_duplicated_members_do_no_harm():
    first, second = (prices(noise(seed)[:, [0, 0, 1]] * [1, 1, 0]) for seed in (0, 1))
    assert compare_markets(first, second).p_value > 0.05
    assert {found.cause for found in compare_markets(first, second**2).differences} == {"volatility"}
    assert compare_markets(np.ones(200), np.ones(300)).p_value == 1


def test_no_return_spans_a_gap():
    jumped = np.vstack([prices(noise(0, 500)), [[np.nan] * 3], 5 * prices(noise(1, 500))])
    result = compare_markets(jumped, prices(noise(2, 20_000)))
    assert result.returns == (998, 19_999)
    assert result.p_value > 0.05


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (np.ones(50), "second has 49 returns"),
        (np.ones((200, 2)), "first has 1 assets and second has 2"),
        (np.arange(200), r"second\[0, 0\] is 0"),
        (np.ones((200, 2, 2)), "shape"),
    ],
)
def test_refuses_by_name(second, message):
    with pytest.raises(ValueError, match=message):
        compare_markets(np.ones(200), second)


def test_each_deal_agrees_with_the_plain_statistics():
    dealt, values, paths = deals.deal(12, 5), noise(0, 12), walks(12, 5, 2)
    first = dealt[7] == 1
    expected = np.abs(ttest_ind(values[first], values[~first], equal_var=False).statistic)
    assert deals.welch(values, dealt)[0][7] == pytest.approx(expected.max())
    expected = signature_mmd(paths[first], paths[~first])
    assert deals.mmds(signature_kernel(paths, paths), dealt)[7] == pytest.approx(expected)


def test_understatement_matches_a_simulation():
    blocks = autoregressive(noise(0, 2600, 2000), 0.98)[1000:].T.reshape(-1, 16, 100)
    means = blocks.mean(axis=2)
    true = means.mean(axis=1).var() / (means.var(axis=1, ddof=1).mean() / 16)
    found = [understatements(pair, 16, 1, 100) for pair in blocks[:40].reshape(20, 32, 100)]
    assert np.median(found) == pytest.approx(true, rel=0.2)
    assert np.median(understatements(noise(0, 32, 100), 16, 1, 100)) < 1.2
