import pytest

from vouchgate.embedded.gguf_files import choose, models_among
from vouchgate.errors import SetupError

SPLIT = ["Q8_0/m-Q8_0-00001-of-00002.gguf", "Q8_0/m-Q8_0-00002-of-00002.gguf"]
FILES = [
    "README.md",
    "mmproj-F16.gguf",
    "m-BF16.gguf",
    "m-Q2_K.gguf",
    "m-Q2_K_L.gguf",
    "m.q4_k_m.gguf",
    "m-UD-Q4_K_XL.gguf",
    *reversed(SPLIT),
]


@pytest.mark.parametrize(
    ("quant", "expected"),
    [
        (None, ["m.q4_k_m.gguf"]),
        ("Q2_K", ["m-Q2_K.gguf"]),
        ("Q4_K_XL", ["m-UD-Q4_K_XL.gguf"]),
        ("UD-Q4_K_XL", ["m-UD-Q4_K_XL.gguf"]),
        ("M-BF16.GGUF", ["m-BF16.gguf"]),
        ("Q8_0", SPLIT),
    ],
)
def test_choice_by_quantisation(quant, expected):
    assert choose("a/b", FILES, quant) == expected


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["m-F16.gguf", "m-Q2_K.gguf", "m-Q8_0.gguf"], "m-Q8_0.gguf"),
        (["mmproj-Q4_K_M.gguf", "m-F16.gguf"], "m-F16.gguf"),
        (["imatrix.gguf", "unlabelled-model.gguf"], "unlabelled-model.gguf"),
    ],
)
def test_default_without_the_usual_quantisation(files, expected):
    assert choose("a/b", files, None) == [expected]


def test_a_missing_quantisation_lists_the_others():
    with pytest.raises(SetupError, match=r"no F16 .*BF16, Q2_K, Q2_K_L, Q4_K_M, Q4_K_XL, Q8_0"):
        choose("a/b", FILES, "F16")


def test_a_missing_part_is_named():
    with pytest.raises(SetupError, match="lacks Q8_0/m-Q8_0-00002"):
        choose("a/b", SPLIT[:1], None)


def test_a_projector_is_not_a_model():
    assert models_among(["model.safetensors", "mmproj-F16.gguf"]) == []
