"""A trained model as users keep it: the learner, its evidence, and the file that holds both.

The file is a NumPy ``.npz`` archive of plain arrays and a JSON header. It holds no pickle, so
opening one runs no code.
"""

import json
import zlib
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from ramiform import __version__
from ramiform.classify.calibration import log_priors
from ramiform.classify.learner import Labels, Learner, subject_codes
from ramiform.classify.novelty import Novelty
from ramiform.describe.words.embedding import WIDTH, Embedding
from ramiform.describe.words.profiles import Profile, profile_list
from ramiform.describe.words.vocabulary import Vocabulary
from ramiform.errors import InputError
from ramiform.files import replacing
from ramiform.tree.cuts import Cut
from ramiform.tree.tree import Floats, Tree
from ramiform.wording import counted, listed

FORMAT = 2  # adds the cut and the test of outliers
HEADER = "ramiform_model"
MAX_BYTES = 2 << 30  # unpacked; a model of a million trees takes under 1 GB
DAMAGE = (
    *(BadZipFile, zlib.error, EOFError, RuntimeError, MemoryError),
    *(KeyError, IndexError, TypeError, ValueError),
)


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    """A trained model, as :func:`train` makes it and :func:`predict` applies it.

    Attributes
    ----------
    classes
        What it tells apart; empty if it predicts a number.
    files, labels
        Of each training tree, to show the nearest as evidence.
    cut
        What was kept of each training tree. ``predict`` cuts new trees alike.
    """

    learner: Learner
    classes: tuple[str, ...]
    log_priors: Floats
    novelty: Novelty
    embedding: Embedding
    files: tuple[str, ...]
    labels: tuple[str, ...]
    vectors: Floats
    cut: Cut | None = None

    def __repr__(self) -> str:
        target = listed(self.classes) if self.classes else "a number"
        return f"<Model of {target}, from {counted(len(self.files), 'tree')}>"

    @classmethod
    def fit(
        cls,
        profiles: Sequence[Profile],
        y: Labels,
        groups: Iterable[Hashable] | None,
        *,
        classes: Sequence[str],
        files: Sequence[str],
        method: str,
        priors: str,
        seed: int,
        cut: Cut | None = None,
    ) -> "Model":
        """Learn ``y``: indices into ``classes`` or, without classes, a number."""
        prior = log_priors(y, priors) if classes else np.zeros(0)
        subjects = subject_codes(groups, len(profiles))
        learner = Learner.fit(profiles, y, subjects, method, seed)
        novelty = Novelty.fit(learner, profiles, subjects)
        embedding = Embedding.fit(profiles, method, seed)
        labels = tuple(classes[v] if classes else f"{v:g}" for v in y.tolist())
        vectors = embedding.transform(profiles).astype(np.float16)
        return cls(
            learner, tuple(classes), prior, novelty, embedding, tuple(files), labels, vectors, cut
        )

    def save(self, path: str | Path) -> None:
        """Write the model to ``path``. An interrupted save leaves an earlier file whole."""
        path = Path(path)
        header: dict[str, Any] = {"format": FORMAT, "release": __version__}
        header |= {"classes": self.classes, "files": self.files, "labels": self.labels}
        header |= {"cut": self.cut and asdict(self.cut)}
        parts = {
            "learner": self.learner.to_arrays(),
            "vocabulary": self.learner.vocabulary.to_arrays(),
            "novelty": self.novelty.to_arrays(),
            "embedding": self.embedding.to_arrays(),
            "model": {"log_priors": self.log_priors, "vectors": self.vectors},
        }
        arrays: dict[str, Any] = {HEADER: np.frombuffer(json.dumps(header).encode(), np.uint8)}
        arrays |= {f"{p}.{name}": a for p, part in parts.items() for name, a in part.items()}
        with replacing(path) as draft, draft.open("wb") as file:
            np.savez_compressed(file, **arrays)

    @classmethod
    def load(cls, path: str | Path) -> "Model":
        """Return the model at ``path``, which this or any earlier release wrote.

        Raises :class:`InputError` if the file is no model, is damaged, or is from a later release.
        """
        if not is_model(path):
            cause = (
                "it is not a Ramiform model, or is cut short"
                if Path(path).exists()
                else "there is no such file"
            )
            raise InputError(
                cause, "give the file that `ramiform train` wrote, before the trees", str(path)
            )
        try:
            with np.load(path, allow_pickle=False) as archive:
                if sum(entry.file_size for entry in archive.zip.infolist()) > MAX_BYTES:
                    raise InputError(f"it unpacks to over {MAX_BYTES >> 30} GB", "train it again")
                return cls._from_archive(archive)
        except InputError as error:
            raise error.in_file(str(path)) from None
        except DAMAGE:
            raise InputError("the model is damaged", "copy or train it again", str(path)) from None

    @classmethod
    def _from_archive(cls, archive: Mapping[str, Any]) -> "Model":
        header = json.loads(archive[HEADER].tobytes())
        if header["format"] > FORMAT:
            cause = f"the model is from a newer release of Ramiform ({header.get('release')})"
            raise InputError(cause, "upgrade Ramiform")

        def part(prefix: str) -> dict[str, Any]:
            names = [name for name in archive if name.startswith(f"{prefix}.")]
            return {name.removeprefix(f"{prefix}."): archive[name] for name in names}

        classes, files, labels = (
            tuple(map(str, header[k])) for k in ("classes", "files", "labels")
        )
        model = cls(
            Learner.from_arrays(Vocabulary.from_arrays(part("vocabulary")), part("learner")),
            classes,
            archive["model.log_priors"].reshape(len(classes)),
            Novelty.from_arrays(part("novelty")),
            Embedding.from_arrays(part("embedding")),
            files,
            labels,
            archive["model.vectors"].reshape(len(files), WIDTH),
            Cut(**header["cut"]) if header.get("cut") else None,
        )
        # Arrays that do not fit together must fail here, not halfway through a prediction.
        probe = profile_list([Tree(np.array([-1, 0]))])
        points = model.learner.points(probe)
        scores = model.learner.scores(points)
        model.novelty.reasons(model.learner, probe, points)
        sound = np.isfinite(scores).all() and np.isfinite(model.embedding.transform(probe)).all()
        if not sound or scores.shape[1] != max(len(classes), 1) or len(labels) != len(files):
            raise ValueError
        return model


def is_model(path: str | Path) -> bool:
    """Say whether the file is a model, of whatever release."""
    try:
        with ZipFile(path) as archive:
            return f"{HEADER}.npy" in archive.namelist()
    except (FileNotFoundError, IsADirectoryError, *DAMAGE):
        return False
