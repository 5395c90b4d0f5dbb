"""Writes small tokenizers built as those of Gemma, Qwen3.5, Mistral, Phi, OLMo and LFM2 are, each in a
subfolder of the given one, with what transformers makes of some texts."""

import json
import sys
from pathlib import Path

from model_reference import TEXTS, load_tokenizer, shuffled_texts, text_cases
from tiny_tokenizers import BYTES, CHATML, CHATML_TOKENS, CORPUS, prepend, sentencepiece
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, trainers
from tokenizers import pre_tokenizers as pre

MORE_TEXTS = [
    "camelCase HTTPServer DON'T it'S ǅx a/b//\n/c 1234567",
    "हिन्दी भाषा ภาษาไทย e\u0301\u0301 \u0301a",
    "def f():\n\n\n    if x:\n\t\treturn  1   \n",
    "<|im_start|> a <|im_end|>\n b",
    "<table>▁▁x ▁",
]

CONTRACTION = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)"
LEAD = r"[^\r\n\p{L}\p{N}]?"
UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
SPACES = r"\s*[\r\n]+|\s+(?!\S)|\s+"
CL100K = CONTRACTION + "|" + LEAD + r"\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*|" + SPACES
QWEN35 = CONTRACTION + "|" + LEAD + r"[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|" + SPACES


def cased_words(ending, digits):
    words = f"{LEAD}{UPPER}*{LOWER}+{ending}|{LEAD}{UPPER}+{LOWER}*{ending}"
    return f"{words}|{digits}|" + r" ?[^\s\p{L}\p{N}]+[\r\n/]*|" + SPACES


def byte_level(pattern, behavior="isolated", invert=False, strip=False, **options):
    """Trained without the splitting, so that merges span its boundaries and a missed split shows."""
    tokenizer = Tokenizer(models.BPE(**options))
    tokenizer.pre_tokenizer = BYTES
    trainer = trainers.BpeTrainer(vocab_size=600, initial_alphabet=BYTES.alphabet(), show_progress=False)
    tokenizer.train_from_iterator(CORPUS + MORE_TEXTS[:3], trainer)
    tokenizer.pre_tokenizer = pre.Sequence([pre.Split(Regex(pattern), behavior, invert), BYTES])
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens([AddedToken(token, lstrip=strip, rstrip=strip) for token in CHATML_TOKENS])
    return tokenizer


def with_bos(tokenizer):
    tokenizer.post_processor = prepend(tokenizer, CHATML_TOKENS[0])
    return tokenizer


def gemma():
    """Spaces become ▁ with none put in front, and runs of whitespace are added tokens."""
    described = json.loads(sentencepiece()[0].to_str())
    model = described["model"]
    for run in ("▁▁", "▁▁▁"):
        model["vocab"][run] = len(model["vocab"])
        model["merges"].append([run[:-1], "▁"])
    tokenizer = Tokenizer.from_str(json.dumps(described))
    tokenizer.normalizer = normalizers.Replace(" ", "▁")
    tokenizer.pre_tokenizer = pre.Split(" ", "merged_with_previous")
    tokenizer.decoder = decoders.Sequence(
        [decoders.Replace("▁", " "), decoders.ByteFallback(), decoders.Fuse()]
    )
    tokenizer.add_special_tokens(CHATML_TOKENS)
    runs = ["\n", "\n\n", "\n\n\n", "▁▁", "▁▁▁", "\t\t", "<table>"]
    tokenizer.add_tokens([AddedToken(run, normalized=False) for run in runs])
    return with_bos(tokenizer)


def qwen3_5():
    tokenizer = byte_level(QWEN35)
    tokenizer.normalizer = normalizers.NFC()
    return tokenizer


def phi3():
    """The older SentencePiece pipeline, with control tokens that swallow the whitespace after them."""
    tokenizer, _ = sentencepiece()
    tokenizer.normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    tokenizer.pre_tokenizer = None
    tokenizer.add_special_tokens([AddedToken(token, rstrip=True) for token in CHATML_TOKENS])
    return tokenizer


MAKERS = {
    "gemma": gemma,
    "qwen3_5": qwen3_5,
    "mistral": lambda: with_bos(byte_level(cased_words("", r"\p{N}"), ignore_merges=True)),
    "phi3": phi3,
    "phi4": lambda: byte_level(CL100K, "removed", invert=True, strip=True),
    "phi4_mini": lambda: byte_level(cased_words(CONTRACTION + "?", r"\p{N}{1,3}"), "removed", invert=True),
    "olmo": lambda: byte_level(CL100K, "removed", invert=True),
    "lfm2": lambda: with_bos(byte_level(CL100K)),
}

if __name__ == "__main__":
    config = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "eos_token": "<|im_end|>",
        "chat_template": CHATML,
    }
    for name, make in MAKERS.items():
        folder = Path(sys.argv[1]) / name
        folder.mkdir()
        make().save(str(folder / "tokenizer.json"))
        (folder / "tokenizer_config.json").write_text(json.dumps(config))
        cases = text_cases(load_tokenizer(folder), TEXTS + MORE_TEXTS + shuffled_texts(300))
        (folder / "reference.json").write_text(json.dumps(cases))
