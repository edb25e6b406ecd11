"""Writes a checkpoint as a quantised GGUF file, one tensor in memory at a time."""

import math
from contextlib import closing
from pathlib import Path

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Storage
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import Progress

from vouchgate.embedded.checkpoint import Config, Description, Tensor, UnsupportedError

# Part of a converted file's name. Raise it whenever the same input would give other bytes.
FORMAT_VERSION = 1
DEFAULT_QUANT = "Q8_0"
QUANTS = ("Q8_0", "Q4_0")


def size_of(tensors: list[Tensor], quant: str) -> int:
    return sum(_byte_size(tensor, quant) for tensor in tensors)


def write_gguf(
    path: Path, name: str, description: Description, tensors: list[Tensor], quant: str
) -> None:
    with closing(gguf.GGUFWriter(path, description.config.model_type)) as writer:
        writer.add_name(name)
        writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{quant}"])
        writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
        _add_architecture(writer, description.config)
        _add_tokenizer(writer, description)
        _add_tensor_index(writer, description.config, tensors, quant)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        _write_weights(writer, description.config, tensors, quant)


def _add_architecture(writer: gguf.GGUFWriter, config: Config) -> None:
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_dimension_count(config.hidden_size // config.num_attention_heads)
    writer.add_rope_freq_base(config.rope_theta)
    writer.add_vocab_size(config.vocab_size)
    if config.model_type == "granite":
        writer.add_attention_scale(config.attention_multiplier)
        writer.add_embedding_scale(config.embedding_multiplier)
        writer.add_residual_scale(config.residual_multiplier)
        writer.add_logit_scale(config.logits_scaling)


def _add_tokenizer(writer: gguf.GGUFWriter, description: Description) -> None:
    config, tokenizer = description.config, description.tokenizer
    known = {index: (text, gguf.TokenType.NORMAL) for text, index in tokenizer.model.vocab.items()}
    for added in tokenizer.added_tokens:
        kind = gguf.TokenType.CONTROL if added.special else gguf.TokenType.USER_DEFINED
        known[added.id] = (added.content, kind)
    # An embedding table is often padded past the last token.
    tokens = [known.get(i, (f"[PAD{i}]", gguf.TokenType.UNUSED)) for i in range(config.vocab_size)]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(description.pre_tokenizer)
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    writer.add_token_merges(
        [pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer.model.merges]
    )
    writer.add_bos_token_id(config.bos_token_id)
    writer.add_eos_token_id(config.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(description.chat_template)


def _add_tensor_index(
    writer: gguf.GGUFWriter, config: Config, tensors: list[Tensor], quant: str
) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for tensor in tensors:
        name = names.get_name(tensor.name, try_suffixes=(".weight",))
        if name is None:
            raise UnsupportedError(f"its tensor {tensor.name} has no place in a Llama model")
        size, storage = _byte_size(tensor, quant), _storage(tensor, quant)
        writer.add_tensor_info(name, tensor.shape, np.dtype(np.float32), size, storage)


def _write_weights(
    writer: gguf.GGUFWriter, config: Config, tensors: list[Tensor], quant: str
) -> None:
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Converting", total=size_of(tensors, quant))
        for tensor in tensors:
            data = gguf.quantize(_in_llama_cpp_order(tensor, config), _storage(tensor, quant))
            writer.write_tensor_data(data)
            progress.advance(task, data.nbytes)


def _in_llama_cpp_order(tensor: Tensor, config: Config) -> NDArray[np.float32]:
    """Reorder a head's rows for llama.cpp.

    RoPE pairs row i with row i + half in Transformers, and neighbours in llama.cpp.
    """
    weights = tensor.read()
    if not tensor.name.endswith(("q_proj.weight", "k_proj.weight")):
        return weights
    half = config.hidden_size // config.num_attention_heads // 2
    halves = weights.reshape(-1, 2, half, config.hidden_size)
    return halves.transpose(0, 2, 1, 3).reshape(tensor.shape)


def _storage(tensor: Tensor, quant: str) -> Storage:
    block_length, _ = gguf.GGML_QUANT_SIZES[Storage[quant]]
    if len(tensor.shape) == 1 or tensor.shape[-1] % block_length:
        return Storage.F32
    # These produce the logits, where rounding costs the most.
    if tensor.name.endswith(("embed_tokens.weight", "lm_head.weight")):
        return Storage.Q8_0
    return Storage[quant]


def _byte_size(tensor: Tensor, quant: str) -> int:
    return math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, _storage(tensor, quant)))
