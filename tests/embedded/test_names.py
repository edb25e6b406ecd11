import pytest

from vouchgate.embedded.names import HubModel, parse_name
from vouchgate.errors import SetupError


@pytest.mark.parametrize(
    ("name", "expected", "short_name"),
    [
        ("360M", HubModel("HuggingFaceTB/SmolLM2-360M-Instruct"), "SmolLM2-360M"),
        ("1.7b", HubModel("HuggingFaceTB/SmolLM2-1.7B-Instruct"), "SmolLM2-1.7B"),
        ("acme/Chat-8B-GGUF", HubModel("acme/Chat-8B-GGUF"), "Chat-8B"),
        ("acme/Chat-Instruct:q8_0", HubModel("acme/Chat-Instruct", "Q8_0"), "Chat-Instruct"),
    ],
)
def test_hub_names(name, expected, short_name):
    assert parse_name(name) == expected
    assert expected.short_name == short_name


def test_a_file_wins_over_a_repository_of_the_same_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "acme").mkdir()
    (tmp_path / "acme/chat").touch()
    assert parse_name("acme/chat") == tmp_path / "acme/chat"


@pytest.mark.parametrize(
    "name", ["", "7B", ".", "models/typo.gguf", "a/b/c", "a/b:", "a/b:../c", "../b", "~no-one/x"]
)
def test_other_names_are_told_the_choices(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SetupError, match=r"135M, 360M, 1\.7B.*GGUF.*owner/repo"):
        parse_name(name)
