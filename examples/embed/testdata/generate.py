"""Saves a tiny random sentence-transformers model, and records embeddings from it and from a published one.

Run it in this folder, after `pip install sentence-transformers`.
"""

import json
import shutil
from pathlib import Path

import torch
from sentence_transformers import SentenceTransformer
from transformers import BertConfig, BertModel, PreTrainedTokenizerFast

TOKENIZER = "../../../formats/tokenizer/testdata/bert-uncased.json"
PUBLISHED = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = ["The quick brown fox jumps over the lazy dog.", "", "Café déjà vu in 東京 🙂  1,234", "far too long " * 100]
MODULES = {"Transformer": "", "Pooling": "1_Pooling", "Normalize": "2_Normalize"}


def write(path: str, value: object) -> None:
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text(json.dumps(value, ensure_ascii=False), encoding="utf-8")


def main() -> None:
    torch.manual_seed(0)
    tokenizer = PreTrainedTokenizerFast(tokenizer_file=TOKENIZER, pad_token="[pad]")
    config = BertConfig(
        vocab_size=len(tokenizer),
        hidden_size=16,
        intermediate_size=24,
        num_hidden_layers=2,
        num_attention_heads=2,
        max_position_embeddings=64,
    )
    model = BertModel(config)
    for tensor in model.parameters():
        tensor.data.normal_(0, 0.5)
    model.save_pretrained("tiny")
    tokenizer.save_pretrained("tiny")
    shutil.copy(TOKENIZER, "tiny/tokenizer.json")
    write("tiny/sentence_bert_config.json", {"max_seq_length": 48, "do_lower_case": False})
    write("tiny/1_Pooling/config.json", {"word_embedding_dimension": 16, "pooling_mode_mean_tokens": True})
    modules = [
        {"idx": i, "name": str(i), "path": path, "type": f"sentence_transformers.models.{kind}"}
        for i, (kind, path) in enumerate(MODULES.items())
    ]
    write("tiny/modules.json", modules)

    want = {
        name: SentenceTransformer(name).encode(TEXTS).astype(float).round(6).tolist() for name in ["tiny", PUBLISHED]
    }
    write("answers.json", {"texts": TEXTS, "embeddings": want})


if __name__ == "__main__":
    main()
