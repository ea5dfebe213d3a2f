"""Whether a plan's models can read its text."""

from collections import Counter
from collections.abc import Iterator, Sequence

from orchestrator.plan import Plan
from shared.datasets.example import Sentence
from shared.downloads.encoders import BERT, Encoder, encoder_file
from shared.downloads.parsers import resolve_parser
from shared.errors import InputError
from shared.settings import Settings

_SAMPLE = 300
_SHORTEST, _SUREST = 30, 0.9  # a shorter text, or a lower chance, says nothing of the language
_FOREIGN_SHARE, _UNKNOWN_SHARE = 0.3, 0.02


def misfits(plan: Plan, settings: Settings) -> Iterator[str]:
    """Judged on a sample that is spread over the dataset."""
    examples = plan.dataset.examples
    sample = [example.sentence for example in examples[:: max(len(examples) // _SAMPLE, 1)]]
    encoders = {
        Encoder(**job.payload["encoder"]): None
        for job in plan.preparation
        if "encoder" in job.payload
    }
    parser = resolve_parser(plan.spec.parser)
    readers = [(parser.source, parser.language, "--parser")]
    if BERT in encoders and "bert" in (plan.spec.features or ()):
        readers.append(("bert", "en", "--features"))
    if any(job.payload.get("glove") for job in plan.preparation):
        readers.append(("glove", "en", "--features"))
    if "sem" in plan.sources and not plan.spec.srl_archive:
        readers.append(("the labeller of sem", "en", "--graphs"))

    languages = _languages(sample)
    for name, own, flag in readers:
        foreign = Counter({language: n for language, n in languages.items() if language != own})
        if (share := foreign.total() / len(sample)) > _FOREIGN_SHARE:
            yield (
                f"{share:.0%} of the sentences seem to be in another language, mostly "
                f"'{foreign.most_common(1)[0][0]}', and {name} is for '{own}'. Change {flag}."
            )
    for encoder in encoders:
        yield from _unknown_words(encoder, sample, settings)


def _languages(sample: Sequence[Sentence]) -> Counter[str]:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    # A short text in another script is sign enough.
    guesses = (identifier.classify(s.text) for s in sample if len(s.text.encode()) >= _SHORTEST)
    return Counter(language for language, chance in guesses if chance > _SUREST)


def _unknown_words(
    encoder: Encoder, sample: Sequence[Sentence], settings: Settings
) -> Iterator[str]:
    from tokenizers import Tokenizer

    try:
        path = encoder_file(encoder, "tokenizer.json", settings)
    except InputError:  # an old model has none, and this machine may be offline
        return
    if not path.is_file():
        return
    tokenizer = Tokenizer.from_file(str(path))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    unknown = {tokenizer.token_to_id(token) for token in ("[UNK]", "<unk>")}
    lost = []
    for sentence in sample:
        encoded = tokenizer.encode(sentence.text, add_special_tokens=False)
        spans = zip(encoded.ids, encoded.offsets, strict=True)
        lost += [sentence.text[start:end] for piece, (start, end) in spans if piece in unknown]
    if (share := sum(map(len, lost)) / sum(len(s.letters) for s in sample)) > _UNKNOWN_SHARE:
        yield (
            f"{encoder.source} cannot read {share:.0%} of the characters, such as {lost[0]!r}. "
            "Give --features a model for this language."
        )
