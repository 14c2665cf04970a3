"""Our mixed model against lme4 on two textbook data sets, and its time against statsmodels.

It needs R with lme4 (Debian's r-cran-lme4), which also supplies the data.
"""

import subprocess
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from statsmodels.regression.mixed_linear_model import MixedLM

from ramiform.evaluate.mixed import fit_contrasts

N_MEASURES = 60
SCRIPT = """
suppressMessages(library(lme4))
save <- function(name, formula, data) {
  fit <- lmer(formula, data)
  rows <- data.frame(y = getME(fit, "y"), subject = as.integer(data$Subject), getME(fit, "X"))
  write.csv(rows, paste0(name, ".data"), row.names = FALSE)
  write.csv(coef(summary(fit))[, 1:2], paste0(name, ".fit"), row.names = FALSE)
}
save("sleepstudy", Reaction ~ Days + (1 | Subject), sleepstudy)
save("sleepstudy with gaps", Reaction ~ Days + (1 | Subject), sleepstudy[-seq(3, 180, by = 7), ])
save("Orthodont", distance ~ age * Sex + (1 | Subject), as.data.frame(nlme::Orthodont))
"""


def main() -> None:
    with TemporaryDirectory() as folder:
        Path(folder, "fit.R").write_text(SCRIPT)
        subprocess.run(["Rscript", "fit.R"], cwd=folder, check=True)
        for path in sorted(Path(folder).glob("*.data")):
            y, subjects, *columns = pl.read_csv(path).cast(pl.Float64).to_numpy().T
            fixed, values = np.column_stack(columns), np.tile(y[:, None], N_MEASURES)
            start = time.process_time()
            fit = fit_contrasts(values, fixed, subjects.astype(int), np.eye(len(columns)))
            middle = time.process_time()
            for column in values.T:
                MixedLM(column, fixed, subjects).fit()
            ratio = (time.process_time() - middle) / (middle - start)
            ours = np.column_stack([fit.estimate[:, 0], fit.errors[0, :, 0]])
            gap = abs(ours / pl.read_csv(path.with_suffix(".fit")).to_numpy() - 1).max()
            print(
                f"{path.stem}: within {gap:.0e} of lme4; {ratio:.0f} times as fast as statsmodels"
            )


if __name__ == "__main__":
    main()
