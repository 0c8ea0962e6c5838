"""Saves a tiny random Llama with transformers and as GGUF, and records its greedy continuations.

It has what real checkpoints have: tied embeddings, a head_dim of its own, Llama 3's rope
scaling, a list of end tokens and shards. Run it in this folder, after `pip install transformers gguf`.
"""

import json
import shutil
from pathlib import Path

import gguf
import numpy as np
import torch
from transformers import AutoModelForCausalLM, LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

TOKENIZER = "../../../formats/tokenizer/testdata/smollm.json"
PROMPTS = ["The quick brown fox", "Café 42", "a", "the then there, " * 9]
PUBLISHED = "HuggingFaceTB/SmolLM2-135M-Instruct"
PUBLISHED_PROMPTS = ["The capital of France is", "Café №42 in 東京 🙂 serves", "def fibonacci(n):\n    "]
ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}


def continuations(
    model: LlamaForCausalLM, tokenizer: PreTrainedTokenizerFast, prompts: list[str]
) -> list[dict[str, object]]:
    cases = []
    for prompt in prompts:
        ids = tokenizer(prompt, return_tensors="pt").input_ids
        new = model.generate(ids, max_new_tokens=24, do_sample=False, pad_token_id=0)[0].tolist()[ids.shape[1] :]
        cases.append({"prompt": prompt, "ids": [i for i in new if i not in np.atleast_1d(model.config.eos_token_id)]})
    return cases


def save_gguf(model: LlamaForCausalLM) -> None:
    c, spec = model.config, json.loads(Path(TOKENIZER).read_text(encoding="utf-8"))
    w = gguf.GGUFWriter("tiny.gguf", "llama")
    w.add_block_count(c.num_hidden_layers)
    w.add_context_length(c.max_position_embeddings)
    w.add_embedding_length(c.hidden_size)
    w.add_feed_forward_length(c.intermediate_size)
    w.add_head_count(c.num_attention_heads)
    w.add_head_count_kv(c.num_key_value_heads)
    w.add_key_length(c.head_dim)
    w.add_value_length(c.head_dim)
    w.add_rope_freq_base(ROPE["rope_theta"])
    w.add_layer_norm_rms_eps(c.rms_norm_eps)

    added = {t["content"]: 3 if t["special"] else 4 for t in spec["added_tokens"]}
    tokens = list(dict.fromkeys([*spec["model"]["vocab"], *added]))
    w.add_tokenizer_model("gpt2")
    w.add_tokenizer_pre("smollm")
    w.add_token_list(tokens)
    w.add_token_types([added.get(t, 1) for t in tokens])
    w.add_token_merges([" ".join(pair) for pair in spec["model"]["merges"]])
    w.add_add_bos_token(True)
    w.add_add_eos_token(True)
    w.add_bos_token_id(c.bos_token_id)
    w.add_eos_token_id(c.eos_token_id[0])
    w.add_eot_token_id(c.eos_token_id[1])

    plain = ROPE["rope_theta"] ** (-np.arange(0, c.head_dim, 2) / c.head_dim)
    w.add_tensor("rope_freqs.weight", (plain / model.model.rotary_emb.inv_freq.numpy()).astype(np.float32))
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, c.num_hidden_layers)
    for name, tensor in model.named_parameters():
        x = tensor.detach().numpy()
        if "q_proj" in name or "k_proj" in name:
            x = x.reshape(-1, 2, c.head_dim // 2, c.hidden_size).swapaxes(1, 2).reshape(x.shape)
        kind = gguf.GGMLQuantizationType.BF16 if x.ndim == 2 else gguf.GGMLQuantizationType.F32
        w.add_tensor(names.get_name(name, try_suffixes=[".weight"]), gguf.quantize(x, kind), raw_dtype=kind)
    w.write_header_to_file()
    w.write_kv_data_to_file()
    w.write_tensors_to_file()
    w.close()


def main() -> None:
    torch.manual_seed(0)
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=TOKENIZER)
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        head_dim=16,
        max_position_embeddings=256,
        rope_parameters=ROPE,
        tie_word_embeddings=True,
        eos_token_id=[2, 336],
        initializer_range=0.3,
    )
    model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    for name, tensor in model.named_parameters():
        if "norm" in name:
            tensor.data.uniform_(0.5, 1.5)
    model.save_pretrained("tiny", max_shard_size="50KB")
    shutil.copy(TOKENIZER, "tiny/tokenizer.json")

    model = AutoModelForCausalLM.from_pretrained("tiny", dtype=torch.float32)
    save_gguf(model)
    published = AutoModelForCausalLM.from_pretrained(PUBLISHED, dtype=torch.float32)
    want = {
        "tiny": continuations(model, tokenizer, PROMPTS),
        PUBLISHED: continuations(published, PreTrainedTokenizerFast.from_pretrained(PUBLISHED), PUBLISHED_PROMPTS),
    }
    Path("answers.json").write_text(json.dumps(want, ensure_ascii=False), encoding="utf-8")


if __name__ == "__main__":
    main()
