# SPDX-License-Identifier: MIT
onnx_schema = custom_target('onnx-schema',
  input: 'onnx/schema.proto',
  output: ['schema.pb-c.c', 'schema.pb-c.h'],
  command: [find_program('protoc-c'), '--proto_path=@CURRENT_SOURCE_DIR@/onnx', '--c_out=@OUTDIR@', '@INPUT@'])

compiler_dependencies = [model_format, dependency('libprotobuf-c'), libm]

compiler = declare_dependency(
  dependencies: compiler_dependencies,
  link_with: static_library('compiler',
    'buckets.c', 'compiler.c',
    'decoder/band.c', 'decoder/caches.c', 'decoder/decoder.c', 'decoder/last_token.c',
    'decoder/positions.c',
    'graph/arena.c', 'graph/attention.c', 'graph/build.c', 'graph/bytes.c', 'graph/compose.c',
    'graph/constant.c', 'graph/contents.c', 'graph/control.c', 'graph/graph.c', 'graph/integers.c',
    'graph/narrow.c', 'graph/shape.c', 'graph/sort.c',
    'lowering/attention.c', 'lowering/blocks.c', 'lowering/bytes.c', 'lowering/coalesce.c',
    'lowering/concat.c', 'lowering/emit.c', 'lowering/lower.c', 'lowering/memory.c',
    'lowering/packing.c', 'lowering/product.c', 'lowering/rows.c', 'lowering/stages.c',
    'lowering/strips.c', 'lowering/tensor.c', 'lowering/winograd.c',
    'onnx/advice.c', 'onnx/cuts.c', 'onnx/decoder_ports.c', 'onnx/empty.c', 'onnx/external.c',
    'onnx/file.c', 'onnx/freezing.c', 'onnx/import.c', 'onnx/inputs.c', 'onnx/node.c',
    'onnx/operators.c', 'onnx/parse.c', 'onnx/scope.c', 'onnx/sizes.c', 'onnx/state.c',
    'onnx/strip.c', 'onnx/support.c', 'onnx/types.c', 'onnx/typing.c', 'onnx/weights.c',
    'onnx/ops/activation.c', 'onnx/ops/attention.c', 'onnx/ops/blockwise.c', 'onnx/ops/branch.c',
    'onnx/ops/collective.c', 'onnx/ops/contrib.c', 'onnx/ops/convolution.c', 'onnx/ops/indexing.c',
    'onnx/ops/legacy.c', 'onnx/ops/loop.c', 'onnx/ops/math.c', 'onnx/ops/normalization.c',
    'onnx/ops/pooling.c', 'onnx/ops/product.c', 'onnx/ops/qlinear.c', 'onnx/ops/quantized.c',
    'onnx/ops/random.c', 'onnx/ops/recurrent.c', 'onnx/ops/reduction.c', 'onnx/ops/resize.c',
    'onnx/ops/sampling.c', 'onnx/ops/selection.c', 'onnx/ops/sequence.c', 'onnx/ops/shaping.c',
    'onnx/ops/signal.c', 'onnx/ops/transformer.c', 'onnx/ops/windows.c',
    'output/tables.c', 'output/weights.c',
    'passes/fit_convolutions.c', 'passes/fuse_attention.c', 'passes/fuse_elementwise.c',
    'passes/fuse_epilogues.c', 'passes/fuse_patterns.c', 'passes/fuse_quantized.c',
    'passes/keep_wide.c', 'passes/last_bits.c', 'passes/look_up_rows.c',
    'print/code.c', 'print/values.c', 'print/words.c',
    onnx_schema,
    c_args: fpu_args, dependencies: [compiler_dependencies, chip_ops]))
