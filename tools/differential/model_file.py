"""The .tflite file of a network."""

from collections.abc import Sequence
from typing import Any

import flatbuffers
import numpy as np
from network import Array, Network, Operator, Tensor, options, tensors_of
from tflite_micro.tensorflow.lite.python import schema_py_generated as schema


def to_tflite(net: Network) -> bytes:
    model = schema.ModelT(version=3, subgraphs=[], buffers=[schema.BufferT()])
    call = [Operator("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1))] if net.setup else []
    names = sorted({op.name for op in [*call, *net.operators, *net.setup]})
    model.operatorCodes = [_operator_code(name) for name in names]
    _add_subgraph(model, names, call + net.operators, net.inputs, net.outputs)
    if net.setup:
        _add_subgraph(model, names, net.setup, [], [])
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def _operator_code(name: str) -> Any:
    is_custom = not hasattr(schema.BuiltinOperator, name)
    code = getattr(schema.BuiltinOperator, "CUSTOM" if is_custom else name)
    return schema.OperatorCodeT(min(code, 127), name if is_custom else None, builtinCode=code)


def _add_subgraph(
    model: Any, names: list[str], operators: list[Operator], inputs: list[Tensor], outputs: list[Tensor]
) -> None:
    tensors = tensors_of(operators, inputs)

    def indices(some: Sequence[Tensor | None]) -> list[int]:
        return [tensors.index(tensor) if tensor else -1 for tensor in some]

    graph = schema.SubGraphT(tensors=[], inputs=indices(inputs), outputs=indices(outputs), operators=[])
    for tensor in tensors:
        graph.tensors.append(_tensor_table(tensor, f"t{len(graph.tensors)}", len(model.buffers)))
        model.buffers.append(schema.BufferT(_contents(tensor)))
    for op in operators:
        table = schema.OperatorT(names.index(op.name), indices(op.inputs), indices(op.outputs))
        if op.options:
            table.builtinOptionsType = getattr(schema.BuiltinOptions, type(op.options).__name__[:-1])
            table.builtinOptions = op.options
        graph.operators.append(table)
    model.subgraphs.append(graph)


def _contents(tensor: Tensor) -> Array | None:
    if tensor.data is None:
        return None
    data = np.frombuffer(tensor.data.tobytes(), "uint8")
    if not tensor.is_int4:
        return data
    halves = np.append(data, data[: data.size % 2]) & 15
    return np.asarray(halves[::2] | halves[1::2] << 4)


def _tensor_table(tensor: Tensor, name: str, buffer: int) -> Any:
    type_code = getattr(schema.TensorType, "INT4" if tensor.is_int4 else tensor.type.upper())
    table = schema.TensorT(tensor.shape, type_code, buffer, name, isVariable=tensor.is_state)
    if tensor.scales and tensor.type != "float32":
        table.quantization = schema.QuantizationParametersT(
            scale=tensor.scales,
            zeroPoint=[tensor.zero_point] * len(tensor.scales),
            quantizedDimension=tensor.channel_axis,
        )
    return table
