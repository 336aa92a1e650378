"""Training and testing each fold. Its Predictions are kept, so a stopped run goes on and jobs can share the work."""

import json
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from filelock import FileLock, Timeout

from cogbench.annotation.experiment import Experiment, Fold
from cogbench.arrays import Floats
from cogbench.errors import CogbenchError
from cogbench.outputs import Outputs, claim_folder
from cogbench.predictions import Predictions
from cogbench.survey import MISSING, Scale

APPRAISAL, EMOTION = "appraisal", "emotion"
_METHOD = "cross-validation"


@dataclass(frozen=True)
class Folds:
    experiment: Experiment
    folder: Path

    @property
    def targets(self) -> list[str]:
        return [APPRAISAL, EMOTION] if self.experiment.recipe.emotion else [APPRAISAL]

    def run(self, folds: Sequence[Fold]) -> None:
        self._claim()
        for fold in folds:
            for target in self.targets:
                path = self._path(fold, target)
                with suppress(Timeout), FileLock(path.with_name(f".{path.stem}.lock"), blocking=False):
                    if not path.exists():
                        print(f"Repeat {fold.repeat}, fold {fold.number}: text to {target}.", file=sys.stderr)
                        self._trained_on(fold, target).save(path, replace=True)

    def finished(self) -> list[Fold]:
        return [fold for fold in self.experiment.folds if all(self._path(fold, one).exists() for one in self.targets)]

    def probabilities(self, fold: Fold, target: str) -> Floats:
        """Shape (test texts, dimensions, points)."""
        predictions = self._read(path := self._path(fold, target))
        same_texts = predictions.rows["item_id"].unique().tolist() == self.experiment.texts.index[fold.test].tolist()
        if not same_texts or not self.experiment.identity.items() <= predictions.provenance.items():
            raise CogbenchError(f"{path} is from another recipe or split. Delete it, or give another --output.")
        return predictions.values.reshape(len(fold.test), -1, predictions.scale.size)

    def save_whole_repeats(self) -> None:
        """For each finished repeat, save every text's out-of-fold prediction as one file for `cogbench score`."""
        finished, experiment = self.finished(), self.experiment
        for repeat in range(1, experiment.recipe.repeats + 1):
            if len(folds := [fold for fold in finished if fold.repeat == repeat]) == experiment.recipe.folds:
                labels = experiment.trained.iloc[np.concatenate([fold.test for fold in folds])]
                values = np.concatenate([self.probabilities(fold, APPRAISAL) for fold in folds])
                self._predictions(labels, values, partial=False).save(self._repeat_path(repeat), replace=True)

    @staticmethod
    def _read(path: Path) -> Predictions:
        try:
            return Predictions.load(path)
        except CogbenchError:
            raise CogbenchError(f"{path} is damaged. Delete it, and the same command trains that fold again.") from None

    def _path(self, fold: Fold, target: str) -> Path:
        return self.folder / "folds" / f"{fold.name}-{target}.parquet"

    def _repeat_path(self, repeat: int) -> Path:
        return self.folder / f"repeat-{repeat}.parquet"

    def _claim(self) -> None:
        identity, differences = self.experiment.identity, None
        if finished := sorted(self.folder.glob("folds/*.parquet")):
            stored = self._read(finished[0]).provenance
            differences = [key for key in identity if stored.get(key) != identity[key]]
        claim_folder(self.folder, self.folder / "run.json", json.dumps(identity, indent=1), differences)
        for repeat in range(1, self.experiment.recipe.repeats + 1):
            Outputs().check(self._repeat_path(repeat), _is_whole_repeat)

    def _trained_on(self, fold: Fold, target: str) -> Predictions:
        from transformers import set_seed

        from cogbench.finetune.encoder_trainer import fit
        from cogbench.finetune.inference import distributions
        from cogbench.finetune.network import Network, Shape
        from cogbench.finetune.splits import Example

        experiment = self.experiment
        recipe, texts = experiment.recipe.for_one_fold(), experiment.texts["text"]
        labels = experiment.trained if target == APPRAISAL else experiment.emotion_labels
        points = 2 if target == APPRAISAL else len(experiment.emotions)
        counts = (labels.to_numpy()[..., None] == np.arange(points)).astype(np.float32)
        if (unlabelled := (labels.iloc[fold.train] == MISSING).all()).any():
            raise CogbenchError(f"Fold {fold.name} has no training label of {unlabelled.idxmax()}. Label more texts.")
        examples = [Example(texts.index[i], texts.iloc[i], "", counts[i], 0) for i in fold.train]
        seed = recipe.seed + (fold.repeat - 1) * experiment.recipe.folds + fold.number
        set_seed(seed)
        network = Network.pretrained(experiment.recipe.encoder, recipe, Shape(tuple(labels.columns), points, 0))
        with TemporaryDirectory() as unused, redirect_stdout(sys.stderr):
            fit(network, examples, [], Path(unused), seed)
        values, _ = distributions(network.eval(), texts.iloc[fold.test].tolist(), [""] * len(fold.test))
        return self._predictions(labels.iloc[fold.test], values, partial=True)

    def _predictions(self, labels: pd.DataFrame, values: Floats, *, partial: bool) -> Predictions:
        recipe, points = self.experiment.recipe, values.shape[2]
        rows = pd.MultiIndex.from_product([labels.index, labels.columns], names=["item_id", "dimension"])
        provenance = {"method": _METHOD, "train_on": recipe.train_on, **self.experiment.identity}
        if EMOTION in labels:
            provenance["points"] = self.experiment.emotions
        return Predictions(
            Scale(0, points - 1),
            rows.to_frame(index=False),
            values.reshape(-1, points),
            partial=partial,
            provenance=provenance,
            dimensions=() if EMOTION in labels else self.experiment.questions,
            text_hashes=self.experiment.text_hashes,
        )


def _is_whole_repeat(path: Path) -> bool:
    stored = Predictions.load(path)
    return stored.provenance.get("method") == _METHOD and list(stored.rows) == ["item_id", "dimension"]
