"""Draws the README's picture: one test image on its way through a model."""

from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from annealearn import AnnealClassifier, Graph, Tiles, load_dataset

PICTURE = Path(__file__).parents[1] / "docs" / "images" / "overview.png"


def main():
    X_train, X_test, y_train, _ = load_dataset("digits").split()
    chain, row = Graph.chain(4), X_test[:1]
    model = AnnealClassifier(Tiles(chain)).fit(X_train, y_train)
    problems = model.features_.encoder_.problems(row)
    J, h = problems.couplings[:1], problems.fields[:1]
    p = model.features_.annealer_.probabilities(chain, J, h)

    figure = Figure(figsize=(7.5, 1.7), layout="constrained")
    data, qubits, outcome, classes = panels = figure.subplots(1, 4, width_ratios=[2, 3, 3, 3])
    data.imshow(row.reshape(8, 8), cmap="gray_r")
    data.set(title="1. Data", xticks=[])
    for left, coupling in enumerate(J[0]):
        colour = "C1" if coupling > 0 else "C0"
        qubits.plot([left, left + 1], [0, 0], colour, linewidth=12 * abs(coupling))
        qubits.text(left + 0.5, 0.3, f"{coupling:+.1f}", ha="center")
    qubits.scatter(range(4), np.zeros(4), s=300, c="white", edgecolors="black", zorder=3)
    qubits.set(title="2. Couplings", xticks=[], xlim=(-0.4, 3.4), ylim=(-1, 1), xlabel="Qubits")
    outcome.bar(range(16), p[0])
    outcome.set(title="3. Annealed outcome", xticks=[], xlabel="Bit strings")
    classes.bar(model.classes_, model.predict_proba(row)[0], color="C2")
    classes.set(title="4. Prediction", xticks=model.classes_)
    for panel in panels:
        panel.set_yticks([])
        panel.spines[:].set_visible(False)
    figure.savefig(PICTURE, dpi=200)


if __name__ == "__main__":
    main()
