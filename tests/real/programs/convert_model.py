"""Downloads SmolLM2-135M-Instruct and writes it in llama.cpp's format, to the path given.

llama.cpp's own converter needs PyTorch, which is several times larger than everything else here.
"""

import json
import sys
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (teaches NumPy the bfloat16 that the weights are stored in)
import numpy
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUANTIZATION = gguf.GGMLQuantizationType.Q8_0


def download_json(name):
    return json.loads(Path(hf_hub_download(REPOSITORY, name)).read_bytes())


def write_settings(writer, config):
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])


def write_tokenizer(writer, tokenizer):
    ids, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(
        [gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in tokens]
    )
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_add_bos_token(False)


def write_weights(writer, config):
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    for source_name, stored in load_file(hf_hub_download(REPOSITORY, "model.safetensors")).items():
        name, weights = names.get_name(source_name, try_suffixes=[".weight"]), stored.astype(numpy.float32)
        if name.endswith(("attn_q.weight", "attn_k.weight")):
            weights = interleaved(weights, head_size)
        if weights.ndim == 2:
            writer.add_tensor(name, gguf.quantize(weights, QUANTIZATION), raw_dtype=QUANTIZATION)
        else:
            writer.add_tensor(name, weights)


def interleaved(weights, head_size):
    """Transformers rotates the two halves of a head against each other. llama.cpp rotates adjacent rows."""
    halves = weights.reshape(-1, 2, head_size // 2, weights.shape[1])
    return halves.transpose(0, 2, 1, 3).reshape(weights.shape)


def convert(path):
    unfinished, config = path.with_suffix(".part"), download_json("config.json")
    writer = gguf.GGUFWriter(unfinished, "llama")
    write_settings(writer, config)
    write_tokenizer(writer, download_json("tokenizer.json"))
    write_weights(writer, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    unfinished.rename(path)


if __name__ == "__main__":
    convert(Path(sys.argv[1]))
