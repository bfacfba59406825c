import re
from datetime import timedelta
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from pydantic import BaseModel

from streamer.config import Config, load_config
from streamer.errors import RefusedError

SHIPPED = Path(__file__).parents[2] / "config.toml"
KEYS = [(section, key) for section, table in Config() if isinstance(table, BaseModel) for key, _ in table]


@pytest.fixture
def load(tmp_path):
    def from_text(text, **overrides):
        (tmp_path / "config.toml").write_bytes(text.encode() if isinstance(text, str) else text)
        return load_config(tmp_path / "config.toml", **overrides)

    return from_text


def test_the_shipped_file_holds_the_defaults_and_names_every_key():
    assert load_config(SHIPPED) == Config()
    tables = dict(re.findall(r"^\[(\w+)\](.*?)(?=^\[|\Z)", SHIPPED.read_text(), re.MULTILINE | re.DOTALL))
    assert tables.keys() == Config.model_fields.keys()
    assert [key for section, key in KEYS if not re.search(rf"^(# )?{key} = ", tables[section], re.MULTILINE)] == []


def test_its_examples_are_valid(load, tmp_path):
    text = re.sub(r"^# (?!password =)(\w+ = )", r"\1", SHIPPED.read_text(), flags=re.MULTILINE)
    config = load(
        re.sub(r"= \[\] .*such as (\[.*?\])( or .*)?$", r"= \1", text, flags=re.MULTILINE).replace("false  ", "true ")
    )
    assert config.beliefs["calm"] == tmp_path / "history/2017.csv"
    assert (config.detector.self_comparison.lags, config.market.splits[0].ratio) == ((4, 8, 12), 10)


def test_a_flag_beats_the_environment_which_beats_the_file(load, monkeypatch):
    monkeypatch.setenv("REGIMED_DETECTOR__BAR", "2s")
    monkeypatch.setenv("REGIMED_DETECTOR__EMA_SPAN", "2")
    text = "[detector]\nbar = '1s'\nema_span = 1\nliquidity = true"
    detector = load(text, detector={"bar": "3s", "ema_span": None}).detector
    assert (detector.bar.size, detector.ema_span, detector.liquidity) == (3e9, 2, True)


@pytest.mark.parametrize(
    ("variable", "text", "toml"),
    [
        ("KAFKA__GROUP", "123", "kafka.group = '123'"),
        ("KAFKA__INPUT", "a, b", "kafka.input = ['a', 'b']"),
        ("KAFKA__INPUT", '["a"]', "kafka.input = ['a']"),
        ("DETECTOR__FALSE_ALARM_EVERY", "900", "detector.false_alarm_every = 900"),
        ("DETECTOR__LIQUIDITY", "true", "detector.liquidity = true"),
        ("DETECTOR__SELF_COMPARISON", "{}", "[detector.self_comparison]"),
        ("DETECTOR__SELF_COMPARISON__LAGS", "[2]", "detector.self_comparison.lags = [2]"),
        ("SURFACES__EXPIRY_DAYS", "1,2", "surfaces.expiry_days = [1, 2]"),
        ("BASKETS__MAJORS", "A,B", "baskets.majors = ['A', 'B']"),
        ("BASKETS", '{"Majors": ["A", "B"]}', "baskets.Majors = ['A', 'B']"),
        ("MESSAGES__SCHEMA_REGISTRY_PASSWORD", "[1,", "messages.schema_registry_password = '[1,'"),
        ("PORT", "tcp://10.0.0.1:9464", ""),
    ],
)
def test_the_environment_says_what_a_file_can(load, monkeypatch, variable, text, toml):
    expected = load(toml)
    monkeypatch.setenv(f"REGIMED_{variable}", text)
    assert load_config() == expected


def test_a_budget_may_be_a_duration(load):
    assert load("detector.false_alarm_every = '7d'").detector.false_alarm_every == timedelta(days=7)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[detector]\nfalse_alarms_every = 1", "unknown setting detector.false_alarms_every: did you mean"),
        ("bar = '1s'", "unknown setting bar: did you mean detector.bar?"),
        ("[detecter]", "unknown setting detecter: did you mean detector?"),
        ("detector.self_comparison.lag = 1", "unknown setting detector.self_comparison.lag"),
        ('"a\\nb" = 1', "unknown setting 'a\\nb'"),
        ("detector.bar = 10", 'setting detector.bar: 10 is not a bar such as "10s"'),
        ("detector.bar = '0 ticks'", "setting detector.bar"),
        ("detector.bar = '1ms'", "setting detector.bar: a bar lasts from"),
        ("detector.false_alarm_every = nan", "setting detector.false_alarm_every: must be from 20"),
        ("detector.false_alarm_every = '0s'", "setting detector.false_alarm_every"),
        ("kafka.input = 'ticks'", "setting kafka.input: must be a list"),
        ("baskets.one = ['A']", "setting baskets: 'one' needs 2 to 50 symbols"),
        ("baskets.A = ['A', 'B']", "both a basket and a symbol"),
        ("market.splits = [{symbol = 'A', ratio = 2}]", "setting market.splits.0.date"),
        ("[detector", "not valid TOML"),
        pytest.param("a = " + "[" * 100_000, "not valid TOML", id="deep"),
        pytest.param("a" + ".a" * 100_000 + " = 1", "line 1 nests", id="dotted"),
        pytest.param("#" * 5_000_000, "at most 4 MiB", id="large"),
        ("# é".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_bad_setting_is_refused_in_one_line_that_names_it(load, text, message):
    with pytest.raises(RefusedError) as refusal:
        load(text)
    assert message in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_an_unknown_variable_is_refused_without_its_value(monkeypatch):
    monkeypatch.setenv("REGIMED_KAFKA__PASWORD", "hunter2")
    with pytest.raises(RefusedError, match=r"^unknown setting kafka\.pasword: did you mean kafka\.password\?$"):
        load_config()


def test_a_missing_file_is_refused(tmp_path):
    with pytest.raises(RefusedError, match="No such file"):
        load_config(tmp_path / "none.toml")


values = st.sampled_from(
    ["0", "-1", "1e400", "nan", "true", "''", "'x'", "'99999999d'", "[]", "[[]]", "{}", "2024-01-01"]
)


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(KEYS), values)
def test_any_value_is_taken_or_refused_by_name(load, key, value):
    try:
        assert isinstance(load(f"{'.'.join(key)} = {value}"), Config)
    except RefusedError as refusal:
        assert key[0] in str(refusal)  # noqa: PT017
