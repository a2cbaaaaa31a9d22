#include "tools/nnc64/checkpoint.h"

#include "compiler/llama/llama.h"
#include "tools/nnc64/common.h"
#include "tools/nnc64/json.h"
#include "tools/runner/profile.h"

namespace nnc64::command {

int quantize_checkpoint(const QuantizeArguments& arguments, ByteView file) {
  if (!arguments.options.calibration_files.empty() || !arguments.labels.empty() || arguments.max_loss) {
    throw UsageError(
        "a llama2.c checkpoint writes its own samples: leave out --calibrate, --labels and --max-loss");
  }
  const Path& path = arguments.model;
  const llama::Checkpoint model = about_file(path, [&] { return llama::read_checkpoint(file); });
  const llama::Quantized quantized =
      about_file(path, [&] { return llama::quantize(model, arguments.context); });
  write_file(arguments.output, quantized.file);
  if (arguments.json) {
    print_json({{"model", path.string()},
                {"output", arguments.output.string()},
                {"samples", quantized.calibration_tokens},
                {"context", quantized.context},
                {"agreement", quantized.agreement}});
    return 0;
  }
  fmt::print("wrote      {}\n", arguments.output.string());
  fmt::print("model      {} layers of width {}, {} pieces, a context of {}\n", model.sizes.layers,
             model.sizes.width, runner::grouped(model.sizes.tokens), quantized.context);
  fmt::print("calibrated on {} tokens that it wrote\n", runner::grouped(quantized.calibration_tokens));
  fmt::print("agreement  {:.1f}% of {} others have the original's first choice\n", 100 * quantized.agreement,
             runner::grouped(quantized.compared_tokens));
  return 0;
}

}  // namespace nnc64::command
