"""Trains a small tokenizer of each family with Hugging Face's library, and records its answers.

Run it in this folder, after `pip install tokenizers`.
"""

import json
from pathlib import Path

from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, processors, trainers
from tokenizers import pre_tokenizers as pre

TEXTS = [
    "",
    " ",
    "The quick brown fox doesn't jump; it's THEY'RE who'll do that.",
    "  two leading,   three inside and two trailing  ",
    "tabs\tand\r\nline\n\n\nbreaks \n end\n",
    "no-break\u00a0space, thin\u2009space, ideographic\u3000space, next\u0085line, zero\u200bwidth",
    "Café déjà vu, cafe\u0301, Ångström, İstanbul, ΟΔΥΣΣΕΥΣ, Straße, ﬁn",
    "1 22 333 4444 3.14159 1,000,000 ٣٤٥ ½ Ⅷ x²",
    "你好\uff0c世界\uff01日本語のテキスト 한국어 𠀀",
    "🙂 👩‍👩‍👧‍👦 🇳🇴 ❤️ 👍🏽",
    "a<s>b </s> c<s><s> [pad] x  <mask>  y Extra",
    "$5+<=>^`|~ «quoted» — dash… \x00\x07\ufffd\ue000",
    "a" * 120 + " " + "ab" * 7,
]
TRAINING = TEXTS[2:5] + TEXTS[6:8] + ["你好 the the then there 11 111 1111 aaaa abab"] * 2
LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
SPECIAL = ["<unk>", "<s>", "</s>"]
PUBLISHED = ["HuggingFaceTB/SmolLM2-135M-Instruct", "sentence-transformers/all-MiniLM-L6-v2"]


def byte_level(
    splitter: pre.PreTokenizer, normalizer: normalizers.Normalizer | None = None, ignore_merges: bool = False
) -> Tokenizer:
    t = Tokenizer(models.BPE(ignore_merges=ignore_merges))
    t.normalizer, t.pre_tokenizer, t.decoder = normalizer, splitter, decoders.ByteLevel()
    alphabet = pre.ByteLevel.alphabet()
    t.train_from_iterator(
        TRAINING, trainers.BpeTrainer(vocab_size=400, special_tokens=SPECIAL, initial_alphabet=alphabet)
    )
    return t


def sentence_piece(
    normalizer: normalizers.Normalizer | None, splitter: pre.PreTokenizer | None, byte_fallback: bool
) -> Tokenizer:
    t = Tokenizer(models.BPE(unk_token="<unk>", fuse_unk=True, byte_fallback=byte_fallback))
    t.normalizer, t.pre_tokenizer = normalizer, splitter
    t.train_from_iterator(TRAINING, trainers.BpeTrainer(vocab_size=200, special_tokens=SPECIAL))
    t.decoder = decoders.Metaspace()
    if not byte_fallback:
        return t
    t.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse(), decoders.Strip(" ", 1)]
    )
    spec = json.loads(t.to_str())
    vocabulary = spec["model"]["vocab"]
    for byte in range(256):
        vocabulary[f"<0x{byte:02X}>"] = len(vocabulary)
    return Tokenizer.from_str(json.dumps(spec))


def word_piece(lowercase: bool) -> Tokenizer:
    t = Tokenizer(models.WordPiece(unk_token="<unk>"))
    t.normalizer, t.pre_tokenizer = normalizers.BertNormalizer(lowercase=lowercase), pre.BertPreTokenizer()
    t.decoder = decoders.WordPiece()
    t.train_from_iterator(TRAINING, trainers.WordPieceTrainer(vocab_size=200, special_tokens=SPECIAL))
    return t


def answers(t: Tokenizer) -> list[dict[str, object]]:
    ids = [t.encode(text).ids for text in TEXTS]
    return [{"text": text, "ids": i, "decoded": t.decode(i)} for text, i in zip(TEXTS, ids, strict=True)]


def main() -> None:
    legacy = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    llama3 = pre.Sequence([pre.Split(Regex(LLAMA3), "isolated"), pre.ByteLevel(False, use_regex=False)])
    trained = {
        "gpt2": byte_level(pre.Sequence([pre.Digits(False), pre.ByteLevel(True)]), normalizers.NFKC()),
        "smollm": byte_level(pre.Sequence([pre.Digits(True), pre.ByteLevel(False)])),
        "llama3": byte_level(llama3, ignore_merges=True),
        "llama2": sentence_piece(legacy, None, True),
        "mistral": sentence_piece(None, pre.Metaspace(prepend_scheme="first", split=False), True),
        "metaspace": sentence_piece(normalizers.Lowercase(), pre.Metaspace(), False),
        "bert-uncased": word_piece(True),
        "bert-cased": word_piece(False),
    }
    want = {}
    for name, t in trained.items():
        t.add_special_tokens([AddedToken("<mask>", lstrip=True, rstrip=True)])
        t.add_tokens([AddedToken("[pad]", normalized=False)])
        if name.startswith("bert"):
            t.add_tokens(["extra"])
        t.post_processor = processors.TemplateProcessing("<s> $A </s>", special_tokens=[("<s>", 1), ("</s>", 2)])
        t.save(f"{name}.json", pretty=False)
        want[f"{name}.json"] = answers(t)
    for name in PUBLISHED:
        t = Tokenizer.from_pretrained(name)
        t.no_padding()
        t.no_truncation()
        want[name] = answers(t)
    Path("answers.json").write_text(json.dumps(want, ensure_ascii=False, separators=(",", ":")), encoding="utf-8")


if __name__ == "__main__":
    main()
