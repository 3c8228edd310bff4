"""What the names of folders and files say about their role and their split."""

import re
from functools import lru_cache

TRAIN, VAL, TEST, TRAINVAL = 1, 2, 4, 8  # flags, since a source may put an image in several

SPLIT_WORDS = {
    **dict.fromkeys(("train", "training", "trainset"), TRAIN),
    **dict.fromkeys(("val", "valid", "validation", "validate", "valset"), VAL),
    **dict.fromkeys(("test", "testing", "testset"), TEST),
    "trainval": TRAINVAL,
}
ROLE_WORD = re.compile(
    r"(jpe?g|png)?images?|imgs?|jpe?gs?|png|photos?|pictures?|labels?|labeltxt|annotations?|anns?|annots?"
    r"|xmls?|txts?|jsons?|obj|data|dataset|set|instances|coco|default"
)


@lru_cache(maxsize=4096)
def words_of(folder: str) -> tuple[str, ...]:
    """What tells a folder from others of its role: `images/Valid` and `val_labels` give the same words."""
    words = re.findall(r"\d+|[^\W\d_]+", folder.casefold())
    return tuple(
        f"split {SPLIT_WORDS[w]}" if w in SPLIT_WORDS else w for w in words if not ROLE_WORD.fullmatch(w)
    )


def split_in(name: str) -> int:
    """The one split that a file or subset name mentions, or 0."""
    flags = {SPLIT_WORDS.get(word) for word in re.findall("[a-z]+", name.lower())} - {None}
    return TRAINVAL if flags == {TRAIN, VAL} else (flags.pop() or 0) if len(flags) == 1 else 0


@lru_cache(maxsize=4096)
def split_of(folder: str) -> int:
    """From the parts that are only a split's name: `val2017` is one, and `test_drive` is not.

    A holdout outweighs train, which may be a class (`val/train`) or the whole set (`train_data/val`).
    """
    parts = ([word for word in words_of(part) if not word.isdigit()] for part in reversed(folder.split("/")))
    flags = [int(words[0].split()[1]) for words in parts if len(words) == 1 and words[0].startswith("split ")]
    return max(flags, key=lambda flag: flag in (VAL, TEST), default=0)
