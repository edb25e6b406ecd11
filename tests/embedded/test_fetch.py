import json
import math
import signal
from pathlib import Path

import pytest

from vouchgate.embedded import fetch
from vouchgate.errors import SetupError

pytestmark = pytest.mark.embedded

WHOLE = b"GGUF and its weights"
SIGNALS = [signal.SIGINT, signal.SIGKILL]
CONFIG = {
    "model_type": "llama",
    "hidden_size": 32,
    "intermediate_size": 32,
    "max_position_embeddings": 64,
    "num_attention_heads": 8,
    "num_hidden_layers": 1,
    "num_key_value_heads": 1,
    "rms_norm_eps": 1e-5,
    "rope_theta": 10000,
    "vocab_size": 4,
    "bos_token_id": 0,
    "eos_token_id": 1,
}
STEPS = [
    {"type": "Digits", "individual_digits": True},
    {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True},
]


def safetensors(name, shape):
    """One tensor, in which row i holds the value i."""
    import numpy as np

    data = np.arange(shape[0], dtype="<f2").repeat(math.prod(shape[1:])).tobytes()
    entry = {"dtype": "F16", "shape": shape, "data_offsets": [0, len(data)]}
    header = json.dumps({"__metadata__": {}, name: entry}).encode()
    return len(header).to_bytes(8, "little") + header + data


def checkpoint(splits=None, **config):
    tokenizer = {
        "model": {"vocab": {"a": 0, "b": 1, "ab": 2}, "merges": [["a", "b"]]},
        "added_tokens": [],
        "pre_tokenizer": splits or {"type": "Sequence", "pretokenizers": STEPS},
    }
    key = "model.layers.0.self_attn.k_proj.weight"
    return {
        "config.json": json.dumps(CONFIG | config).encode(),
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "tokenizer_config.json": b'{"chat_template": "its own"}',
        "model-00001-of-00002.safetensors": safetensors("model.embed_tokens.weight", [4, 32]),
        "model-00002-of-00002.safetensors": safetensors(key, [4, 32]),
    }


def test_a_file_keeps_its_name_and_template(tmp_path):
    path = tmp_path / "mine.gguf"
    path.write_bytes(WHOLE)
    model = fetch(str(path))
    assert (model.name, model.path, model.chat_template) == ("mine", path, None)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("m.gguf", b"<html>", "not a GGUF file"),
        ("m-00001-of-00002.gguf", WHOLE, r"Cannot read .*m-00002-of-00002\.gguf"),
    ],
)
def test_a_bad_file_is_refused(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SetupError, match=message):
        fetch(str(tmp_path / name))


def test_a_split_model_downloads_whole_and_alone(hub):
    split = ["m-Q4_K_M-00001-of-00002.gguf", "m-Q4_K_M-00002-of-00002.gguf"]
    hub.files = dict.fromkeys([*split, "m-Q8_0.gguf", "mmproj-F16.gguf"], WHOLE)
    path = Path(hub.fetch()[0])
    assert path.name == split[0]
    assert sorted(file.name for file in path.parent.iterdir()) == split
    assert hub.fetch("acme/chat:q8_0")[0].endswith("m-Q8_0.gguf")


@pytest.mark.parametrize("files", [lambda: {"m.gguf": WHOLE}, checkpoint])
def test_a_warm_cache_is_silent_and_needs_no_hub(hub, files):
    hub.files = files()
    path, progress = hub.fetch()
    assert "Fetching" in progress
    hub.requests.clear()
    assert hub.fetch() == (path, "")
    assert hub.requests == []


def test_a_file_removed_from_the_hub_cache_comes_back(hub):
    hub.files = {"m.gguf": WHOLE}
    Path(hub.fetch()[0]).resolve().unlink()
    assert Path(hub.fetch()[0]).read_bytes() == WHOLE


@pytest.mark.parametrize("interrupt", SIGNALS)
def test_an_interrupted_download_is_retried(hub, interrupt):
    hub.files, hub.stall = {"m.gguf": WHOLE}, True
    first = hub.start_fetch()
    assert hub.stalled.wait(30)
    assert hub.litter()
    first.send_signal(interrupt)
    first.communicate(timeout=30)
    hub.resume.set()
    assert Path(hub.fetch()[0]).read_bytes() == WHOLE
    assert hub.litter() == []


@pytest.mark.parametrize("interrupt", SIGNALS)
def test_an_interrupted_conversion_is_retried(hub, interrupt):
    import gguf

    hub.files = checkpoint()
    prelude = f"import gguf, signal; gguf.quantize = lambda *_: signal.raise_signal({interrupt:d})"
    assert hub.fetch(prelude=prelude)[0] == ""
    assert list(hub.home.rglob("*.gguf")) == []
    assert len(hub.litter()) == (interrupt == signal.SIGKILL)
    assert len(gguf.GGUFReader(hub.fetch()[0]).tensors) == 2
    assert hub.litter() == []


def test_two_processes_do_the_work_once(hub):
    hub.files, hub.stall = checkpoint(), True
    first = hub.start_fetch()
    assert hub.stalled.wait(30)
    second = hub.start_fetch()
    assert "Waiting for another process" in second.stderr.readline()
    hub.resume.set()
    path, progress = first.communicate(timeout=30)
    assert "Converting" in progress
    assert second.communicate(timeout=30) == (path, "")


@pytest.mark.parametrize("quant", ["Q8_0", "Q4_0"])
def test_conversion_interleaves_rotary_rows_and_keeps_the_template(hub, quant):
    import gguf

    hub.files = checkpoint()
    reader = gguf.GGUFReader(hub.fetch(f"acme/chat:{quant}")[0])
    tensors = {tensor.name: tensor for tensor in reader.tensors}

    def rows(name):
        tensor = tensors[name]
        return gguf.dequantize(tensor.data, tensor.tensor_type)[:, 0].round().tolist()

    assert rows("token_embd.weight") == [0, 1, 2, 3]
    assert rows("blk.0.attn_k.weight") == [0, 2, 1, 3]
    assert tensors["blk.0.attn_k.weight"].tensor_type.name == quant
    assert reader.fields["tokenizer.chat_template"].contents() == "its own"


def test_granites_multipliers_reach_the_file(hub):
    import gguf

    multipliers = {"attention_multiplier": 0.5, "embedding_multiplier": 12, "logits_scaling": 8}
    hub.files = checkpoint(STEPS[1], model_type="granite", residual_multiplier=0.25, **multipliers)
    fields = gguf.GGUFReader(hub.fetch()[0]).fields
    scales = ("attention.scale", "embedding_scale", "logit_scale", "residual_scale")
    assert [fields[f"granite.{name}"].contents() for name in scales] == [0.5, 12, 8, 0.25]
    assert fields["tokenizer.ggml.pre"].contents() == "refact"


def test_smollm3_keeps_its_architecture_and_the_template_in_its_own_file(hub):
    import gguf

    hub.files = checkpoint(model_type="smollm3") | {"chat_template.jinja": b"from the file"}
    fields = gguf.GGUFReader(hub.fetch()[0]).fields
    found = [
        fields[name].contents() for name in ("general.architecture", "tokenizer.chat_template")
    ]
    assert found == ["smollm3", "from the file"]


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("acme/chat", {"model_type": "qwen3"}, "qwen3"),
        ("acme/chat", {"rope_scaling": {"factor": 8}}, "rope_scaling"),
        ("acme/chat", {"model_type": "smollm3", "no_rope_layer_interval": 2}, "no_rope_layer"),
        ("acme/chat", {"splits": STEPS[0]}, "tokenizer"),
        ("acme/chat:Q4_K_M", {}, "not Q4_K_M"),
    ],
)
def test_what_cannot_be_converted_is_refused_before_its_weights(hub, name, change, cause):
    hub.files = checkpoint(**change)
    _, error = hub.fetch(name)
    assert cause in error
    assert "Name a GGUF repository" in error
    assert not any("safetensors" in request for request in hub.requests)


def test_truncated_weights_are_named(hub):
    hub.files = checkpoint()
    name = "model-00002-of-00002.safetensors"
    hub.files[name] = hub.files[name][:-1]
    assert f"SetupError: {name} is damaged" in hub.fetch()[1]


@pytest.mark.parametrize(
    ("refusal", "message"),
    [
        ((404, "RepoNotFound"), "no such repository"),
        ((403, "GatedRepo"), "Accept its terms"),
        ((403, ""), "answered HTTP 403"),
    ],
)
def test_a_refusal_by_the_hub_is_explained(hub, refusal, message):
    hub.refusal = refusal
    assert message in hub.fetch()[1]


def test_no_network_is_explained(hub):
    hub.stop()
    assert "Check the network" in hub.fetch()[1]
    assert "Unset HF_HUB_OFFLINE" in hub.fetch(HF_HUB_OFFLINE="1")[1]


@pytest.mark.parametrize(
    ("files", "variable"),
    [(lambda: {"m.gguf": WHOLE * 100}, "HF_HUB_CACHE"), (checkpoint, "VOUCHGATE_CACHE_DIR")],
)
def test_a_write_that_fails_names_the_cache_to_move(hub, files, variable):
    hub.files = files()
    prelude = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    path, error = hub.fetch(prelude=f"sys.dont_write_bytecode = True; {prelude}")
    assert path == ""
    assert f"set {variable} to" in error
    assert hub.litter() == []


def test_a_full_disk_is_seen_before_converting(hub):
    hub.files = checkpoint()
    prelude = "import shutil, types; shutil.disk_usage = lambda _: types.SimpleNamespace(free=0)"
    _, error = hub.fetch(prelude=prelude)
    assert "the disk has 0 MB free" in error
    assert "Converting" not in error
