"""Whether a plan's models can read its text."""

import re
from collections.abc import Iterator, Sequence
from itertools import islice

from recli.orchestrator.planning.downloads import model_of
from recli.orchestrator.planning.plan import Plan
from recli.shared.datasets.language import MULTILINGUAL_ENCODER, Foreign, foreign_to, sample_of
from recli.shared.downloads.encoders import BERT, Encoder, encoder_file
from recli.shared.downloads.parsers import check_requirements, resolve_parser
from recli.shared.errors import InputError
from recli.shared.site import Site
from recli.shared.word_vectors import VectorFile

_UNKNOWN_SHARE = 0.02  # of the characters
_FEW_WORDS, _MOST_WORDS = 0.2, 0.9  # shares of the words that have vectors
# A model that knows a language has pieces for more than its letters, or a character's bytes.
_MOST_PIECES_PER_LETTER, _MOST_PIECES_PER_SIGN = 0.8, 1.5
_WITH_SIGNS = ("zh", "ja", "ko")


def check_readability(plan: Plan, site: Site) -> list[str]:
    """Refuses models that cannot read the text. With `any_language`, it returns why instead."""
    check_requirements(resolve_parser(plan.spec.parser), site)
    if (found := list(_misfits(plan, site))) and not plan.spec.any_language:
        remedies = ", and ".join(dict.fromkeys(remedy for _, remedy in found))
        problems = "\n".join(problem for problem, _ in found)
        raise InputError(f"{problems}\nTo mend that, {remedies}. Or insist with --any-language.")
    return [problem for problem, _ in found]


def _misfits(plan: Plan, site: Site) -> Iterator[tuple[str, str]]:
    """Each problem with its remedy."""
    texts, parser = sample_of(plan.dataset.examples), resolve_parser(plan.spec.parser)
    foreign = foreign_to("en", texts)
    if other := foreign if parser.language == "en" else foreign_to(parser.language, texts):
        remedy = f"add --parser {other.parser}"
        if not other.parser:
            remedy = f"give --parser the folder of a spaCy pipeline for '{other.language}'"
        yield f"{other}, and the parser {parser.source} is for '{parser.language}'.", remedy
    if foreign and "sem" in plan.sources and not plan.spec.srl_archive:
        yield "The labeller of the graph sem is for English.", "add --graphs none,chain,syn"

    other_features = f"add --features {MULTILINGUAL_ENCODER}"
    names = {cell.features for cell in plan.cells}
    if "glove" in names and site.glove_path:
        yield from ((p, other_features) for p in _unknown_words(texts, site, foreign))
    for name in ("bert", "glove" if site.glove_path is None else ""):
        if foreign and name in names:
            yield f"{foreign}, and {name} is for English.", other_features
    for encoder in {m: None for m in map(model_of, plan.input_jobs) if isinstance(m, Encoder)}:
        if not (foreign and encoder == BERT and ("bert" in names or "sem" in plan.sources)):
            remedy = other_features
            if encoder.source == MULTILINGUAL_ENCODER:
                remedy = "add --features FacebookAI/xlm-roberta-base"
            yield from ((p, remedy) for p in _unread_pieces(encoder, texts, site, foreign))


def _unknown_words(texts: Sequence[str], site: Site, foreign: Foreign | None) -> Iterator[str]:
    """This reads all of a user's own vectors, so that a damaged file is refused now."""
    assert site.glove_path
    # Where a script has no spaces, its single signs stand in for its words.
    unit = r"[^\W\d]" if foreign and foreign.language in ("zh", "ja", "th") else r"[^\W\d]+"
    words = re.findall(unit, " ".join(texts))
    file = VectorFile.open(site.glove_path)
    known = file.read({*words, *map(str.lower, words)})
    share = sum(word in known or word.lower() in known for word in words) / max(len(words), 1)
    if not foreign or share > _MOST_WORDS:
        return
    # English vectors have many a German word too, so the file's first words are asked as well.
    first = b" ".join(word for word, _ in islice(file.entries(), 1000)).decode(errors="ignore")
    if share < _FEW_WORDS or foreign_to(foreign.language, [first]):
        yield f"{foreign}, and {site.glove_path} has vectors for {share:.0%} of their words."


def _unread_pieces(
    encoder: Encoder, texts: Sequence[str], site: Site, foreign: Foreign | None
) -> Iterator[str]:
    from tokenizers import Tokenizer

    try:
        path = encoder_file(encoder, "tokenizer.json", site)
    except InputError:  # an old model has none, and this machine may be offline
        return
    if not path.is_file():
        return
    tokenizer = Tokenizer.from_file(str(path))
    tokenizer.no_padding()
    tokenizer.no_truncation()
    unknown = {tokenizer.token_to_id(token) for token in ("[UNK]", "<unk>")}
    lost, pieces, letters = [], 0, sum(len("".join(text.split())) for text in texts)
    for text in texts:
        encoded = tokenizer.encode(text, add_special_tokens=False)
        spans = zip(encoded.ids, encoded.offsets, strict=True)
        lost += [text[start:end] for piece, (start, end) in spans if piece in unknown]
        pieces += len(encoded.ids)
    unread = [text for text in lost if any(map(str.isalpha, text))]  # an emoji is no language
    has_signs = foreign and foreign.language in _WITH_SIGNS
    if (share := sum(map(len, unread)) / letters) > _UNKNOWN_SHARE * (1 if foreign else 10):
        yield f"{encoder.source} cannot read {share:.0%} of the characters, such as {unread[0]!r}."
    elif foreign and pieces / letters > (
        _MOST_PIECES_PER_SIGN if has_signs else _MOST_PIECES_PER_LETTER
    ):
        yield f"{foreign}, which {encoder.source} can only spell out letter by letter."
