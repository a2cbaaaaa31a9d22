"""Writes tests/onnx/exports: small models as PyTorch's two exporters and skl2onnx write them.

Beside each NAME.*.onnx, NAME.npz holds seeded samples, x, and the framework's own outputs for them, y.
Needs torch, onnx, onnxscript, pandas, scikit-learn and skl2onnx.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from pandas import DataFrame
from skl2onnx import to_onnx
from sklearn import compose, datasets, decomposition, linear_model, neural_network, preprocessing
from sklearn.pipeline import make_pipeline
from torch import nn

FOLDER = Path(__file__).parent / "exports"
SAMPLES = 24


class Network(nn.Module):  # type: ignore[misc]
    """Layers, and a function of them and the input."""

    def __init__(self, function: Callable[..., Any], *layers: Any) -> None:
        super().__init__()
        self.function = function
        self.layers = nn.ModuleList(layers)

    def forward(self, x: Any) -> Any:
        return self.function(x, *self.layers)


def residual(x: Any, stem: Any, block: Any, squeeze: Any, head: Any) -> Any:
    x = stem(x)
    x = torch.relu(x + block(x))
    return head((x * squeeze(x)).mean((2, 3)))


def torch_models() -> dict[str, tuple[Any, Any]]:
    def noise(*shape: int) -> Any:
        return torch.randn(SAMPLES, *shape)

    return {
        "cnn": (
            Network(
                lambda x, body, head: head(body((x - 0.3) / 0.5).view(x.size(0), -1)).log_softmax(1),
                nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.MaxPool2d(2), nn.ReLU()),
                nn.Sequential(
                    nn.BatchNorm1d(24), nn.Linear(24, 6), nn.BatchNorm1d(6), nn.ReLU6(), nn.Linear(6, 3)
                ),
            ),
            noise(3, 6, 8),
        ),
        "residual": (
            Network(
                residual,
                nn.Sequential(nn.Conv2d(1, 4, 3, 2, 1), nn.Hardswish(), nn.MaxPool2d(3, 2, 1)),
                nn.Sequential(
                    nn.Conv2d(4, 8, 3, padding=1, groups=4), nn.SiLU(), nn.Conv2d(8, 4, 1, groups=2)
                ),
                nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(4, 4, 1), nn.Hardsigmoid()),
                nn.Linear(4, 3),
            ),
            noise(1, 8, 8),
        ),
        "branches": (
            Network(
                lambda x, a, b, head: head(torch.cat([a(x.transpose(1, 2)), b(x.transpose(1, 2))], 1)),
                nn.Sequential(nn.Conv1d(2, 3, 3, padding=2, dilation=2), nn.PReLU(3)),
                nn.Sequential(nn.AvgPool1d(3, 1, 1), nn.Conv1d(2, 2, 1), nn.ELU()),
                nn.Sequential(nn.Flatten(), nn.Linear(40, 3), nn.Softmax(1)),
            ),
            noise(8, 2),
        ),
        "layer_norm": (
            nn.Sequential(nn.Linear(5, 8), nn.LayerNorm(8), nn.GELU(), nn.Linear(8, 4), nn.Softplus()),
            noise(5),
        ),
        "lstm": (
            Network(
                lambda x, layer, head: head(layer(x)[0][:, -1]),
                nn.LSTM(3, 4, batch_first=True),
                nn.Linear(4, 3),
            ),
            noise(6, 3),
        ),
        "gru": (
            Network(
                lambda x, table, layer, head: head(layer(table(x))[0].mean(1)),
                nn.Embedding(7, 3),
                nn.GRU(3, 4, batch_first=True, bidirectional=True),
                nn.Linear(8, 3),
            ),
            torch.randint(7, (SAMPLES, 3)),
        ),
        "attention": (nn.Sequential(nn.TransformerEncoderLayer(8, 2, 8, batch_first=True)), noise(3, 8)),
        "decoder": (
            nn.Sequential(
                nn.ConvTranspose2d(2, 4, 3, 2, 1, 1),
                nn.ReLU(),
                nn.PixelShuffle(2),
                nn.Upsample(scale_factor=2),
                nn.Conv2d(1, 2, 3, 4, 1, padding_mode="reflect"),
            ),
            noise(2, 2, 2),
        ),
    }


def scikit_models() -> dict[str, tuple[Any, int]]:
    """Each with the number of wines that it tells apart."""
    scaler = preprocessing.StandardScaler
    columns = compose.make_column_transformer((scaler(), [0, 12]), (preprocessing.MinMaxScaler(), [6, 9]))
    return {
        "mlp": (
            make_pipeline(scaler(), neural_network.MLPClassifier([4], solver="lbfgs", random_state=0)),
            2,
        ),
        "columns": (make_pipeline(columns, linear_model.LogisticRegression()), 3),
        "ridge": (make_pipeline(scaler(), decomposition.PCA(4), linear_model.Ridge()), 3),
    }


def save(model: Any, name: str) -> None:
    """Without the notes on where in whose source each node came from."""
    graph = model.graph
    for part in [
        model,
        graph,
        *graph.node,
        *graph.initializer,
        *graph.input,
        *graph.output,
        *graph.value_info,
    ]:
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    onnx.save(model, FOLDER / f"{name}.onnx")


def main() -> None:
    torch.manual_seed(0)
    for name, (model, x) in torch_models().items():
        model(x)  # gives the batch norms something to have learnt
        model.eval()
        np.savez(FOLDER / name, x=x.numpy(), y=model(x).detach().numpy())
        save(torch.onnx.export(model, (x[:1],), verbose=False).model_proto, f"{name}.dynamo")
        path = FOLDER / f"{name}.legacy.onnx"
        torch.onnx.export(model, (x[:1],), path, dynamo=False, opset_version=14)
        save(onnx.load(path), path.stem)

    wines, kinds = datasets.load_wine(return_X_y=True)
    x = wines[:: len(wines) // SAMPLES].astype(np.float32)
    for name, (model, classes) in scikit_models().items():
        model.fit(wines, kinds % classes)
        y = model.predict_proba(x) if hasattr(model, "predict_proba") else model.predict(x)
        np.savez(FOLDER / name, x=x, y=y.astype(np.float32))
        save(to_onnx(model, x[:1]), f"{name}.skl2onnx")

    # An input for each column, as a DataFrame gives. Their ranges differ a thousandfold.
    names = [f"column{number}" for number in range(x.shape[1])]
    columns = compose.make_column_transformer((preprocessing.StandardScaler(), names))
    model = make_pipeline(columns, linear_model.LogisticRegression()).fit(
        DataFrame(wines, columns=names), kinds
    )
    frame = DataFrame(x, columns=names)
    np.savez(FOLDER / "frame", x=x, y=model.predict_proba(frame).astype(np.float32))
    save(to_onnx(model, frame[:1]), "frame.skl2onnx")


if __name__ == "__main__":
    main()
