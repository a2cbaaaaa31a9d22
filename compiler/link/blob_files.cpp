#include "compiler/link/blob_files.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "compiler/emit/edge_symbols.h"
#include "compiler/support/text.h"

namespace nnc64::link {
namespace {

struct Tensor {
  std::string suffix;  // input0
  const graph::Edge& edge;
  bool is_input;
  std::optional<int> reu_address;
  std::string alias;  // input_ball_x
};

std::vector<Tensor> tensors_of(const Blob& blob) {
  std::vector<Tensor> tensors;
  for (const bool is_input : {true, false}) {
    const std::string side = is_input ? "input" : "output";
    const std::vector<graph::Edge>& edges = is_input ? blob.inputs : blob.outputs;
    const auto& places = is_input ? blob.plan.program.inputs : blob.plan.program.outputs;
    const std::vector<std::string> aliases = emit::edge_aliases(blob.request.name, side, edges);
    for (size_t i = 0; i < edges.size(); ++i)
      tensors.push_back(
          {side + std::to_string(i), edges[i], is_input, blob.plan.reu_address(places[i]), aliases[i]});
  }
  return tensors;
}

std::string real_value(const graph::Edge& edge) {
  return fmt::format("real = {} * (value{:+})", edge.scale, -int64_t{edge.zero_point});
}

std::string description(const Blob& blob, std::string_view comment) {
  const std::string& name = blob.request.name;
  Text text;
  const auto line = [&](std::string_view words) { text("{} {}", comment, words); };
  line(fmt::format("The model in {}.prg, written by nnc64.", name));
  line(fmt::format(
      "Call {0}_init once (A = 0 if all is well). Then fill the inputs, call {0}_invoke and read", name));
  line(fmt::format("the outputs. {}_reset clears the model's state. All three change A, X, Y and the flags.",
                   name));
  if (blob.request.slice) {
    line(fmt::format("In place of {0}_invoke, you may call {0}_begin, and then {0}_resume until it", name));
    line("returns A = 0. Nothing is kept in the zero page or on the stack between those calls.");
  }
  line(fmt::format("{}_progress rises from 0 to 255 during an inference.", name));
  line(blob.plan.inputs_survive ? "The inputs survive an inference." : "An inference overwrites the inputs.");
  line(fmt::format("Memory: from {0}_start up to {0}_end, and {1} bytes of hardware stack.", name,
                   emit::stack_bytes_of(blob.plan) + 2));
  for (const plan::Region& region : blob.plan.map) {
    if (region.space != plan::Region::Space::fixed) continue;
    line(fmt::format("Also ${:04x}-${:04x}, for {}.", region.address, region.address + region.bytes - 1,
                     region.name));
  }
  line(fmt::format("Zero page: ${:02x}-${:02x}, {}.", blob.zero_page.first, blob.zero_page.last,
                   blob.request.save_zero_page ? "saved and restored by each call" : "changed by each call"));
  for (const auto& [suffix, edge, is_input, reu_address, alias] : tensors_of(blob)) {
    const std::string meaning = edge.scale == 0 || !edge.gains.empty() ? "" : "; " + real_value(edge);
    line(fmt::format("{}_{}: \"{}\", {} {}{}", name, suffix, harmless(edge.name), name_of(edge.type),
                     graph::to_string(edge.shape), meaning));
    for (int i = 0; i < std::ssize(edge.gains); ++i)
      line(fmt::format("  element {}: {}", i, real_value(edge.element(i))));
  }
  return text.str();
}

// Under the names of the source's header.
std::vector<std::pair<std::string, std::string>> constants_of(const Blob& blob, bool takes_reals = true) {
  std::vector<std::pair<std::string, std::string>> constants;
  const auto add = [&](const std::string& suffix, const auto& value) {
    constants.emplace_back(upper_case(blob.request.name + "_" + suffix), fmt::format("{}", value));
  };
  // Assemblers count in 32 bits.
  if (blob.worst_cycles && *blob.worst_cycles <= INT32_MAX) add("worst_cycles", *blob.worst_cycles);
  if (blob.request.slice) add("slice_cycles", *blob.request.slice);
  add("zero_page_first", blob.zero_page.first);
  add("zero_page_bytes", blob.zero_page.bytes());
  for (const Tensor& tensor : tensors_of(blob)) {
    for (const std::string& id : {tensor.suffix, tensor.alias}) {
      if (tensor.reu_address) add(id + "_reu_address", *tensor.reu_address);
      add(id + "_elements", tensor.edge.elements());
      add(id + "_bytes", tensor.edge.bytes);
      for (const auto& [suffix, value] : emit::scale_symbols(tensor.edge)) {
        if (const auto* integer = std::get_if<int32_t>(&value)) {
          add(fmt::format("{}_{}", id, suffix), *integer);
        } else if (takes_reals) {
          // ACME knows no exponents.
          const float real = std::get<float>(value);
          add(fmt::format("{}_{}", id, suffix),
              fmt::format("{:.{}f}", real, std::max(8 - static_cast<int>(std::floor(std::log10(real))), 1)));
        }
      }
    }
  }
  return constants;
}

bool is_entry(std::string_view suffix) {
  constexpr std::array<std::string_view, 5> entries{"init", "invoke", "reset", "begin", "resume"};
  return std::ranges::find(entries, suffix) != entries.end();
}

// oscar64's registers leave no gap that a model fits in, so its calls keep whatever the blob does not.
void write_c_calls(Text& text, const Blob& blob) {
  const std::string& name = blob.request.name;
  const int kept_bytes = blob.request.save_zero_page ? 0 : blob.zero_page.bytes();
  const auto copy = [&](std::string_view label, std::string_view from, std::string_view to) {
    if (kept_bytes > 0)
      text("    ldx #{1}\n  {0}:\n    lda {2} - 1, x\n    sta {3} - 1, x\n    dex\n    bne {0}", label,
           kept_bytes, from, to);
  };
  const std::string zero_page = std::to_string(blob.zero_page.first);
  const std::string kept = name + "_kept_zero_page";
  text("#ifdef __OSCAR64C__");
  if (kept_bytes > 0)
    text("// These calls put the zero page back.\nstatic uint8_t {}[{}];", kept, kept_bytes);
  for (const auto& [label, address] : blob.labels) {
    if (!is_entry(label.substr(name.size() + 1))) continue;
    text("static __noinline uint8_t {}(void) {{\n  return __asm volatile {{", label);
    copy("keep", zero_page, kept);
    text("    jsr 0x{:04x}\n    tay", address);
    copy("back", kept, zero_page);
    text("    sty accu\n  }};\n}}");
  }
  text("#else\n// The zero page named above must be saved by the blob, or be none of the C compiler's.");
  text("typedef uint8_t (*{}_entry_t)(void);", name);
  for (const auto& [label, address] : blob.labels) {
    if (is_entry(label.substr(name.size() + 1)))
      text("#define {}() (({}_entry_t)0x{:04x})()", label, name, address);
  }
  text("#endif\n");
}

}  // namespace

std::string assembler_include(const Blob& blob, std::string_view comment, std::string_view keyword,
                              bool takes_reals) {
  Text text;
  text("{}", description(blob, comment));
  for (const auto& [name, address] : blob.labels) text("{}{} = ${:04x}", keyword, name, address);
  for (const Tensor& tensor : tensors_of(blob)) {
    if (!tensor.reu_address)
      text("{}{}_{} = ${:04x}", keyword, blob.request.name, tensor.alias, blob.label(tensor.suffix));
  }
  text("");
  for (const auto& [name, value] : constants_of(blob, takes_reals)) text("{}{} = {}", keyword, name, value);
  return text.str();
}

std::string c_include(const Blob& blob) {
  const std::string& name = blob.request.name;
  Text text;
  text("{}", description(blob, "//"));
  text("#ifndef {0}_BLOB_H\n#define {0}_BLOB_H\n\n#include <stdint.h>\n", upper_case(name));
  write_c_calls(text, blob);
  text("#define {}_progress (*(volatile uint8_t*)0x{:04x})", name, blob.label("progress"));
  for (const char* bound : {"start", "end"})
    text("#define {}_{} ((uint8_t*)0x{:04x})", name, bound, blob.label(bound));
  for (const Tensor& tensor : tensors_of(blob)) {
    if (tensor.reu_address) continue;
    const graph::Type type = tensor.edge.type == graph::Type::int64 ? graph::Type::int32 : tensor.edge.type;
    text("#define {}_{} ((volatile {}_t*)0x{:04x})", name, tensor.suffix, name_of(type),
         blob.label(tensor.suffix));
    text("#define {0}_{1} {0}_{2}", name, tensor.alias, tensor.suffix);
  }
  text("");
  for (const auto& [constant, value] : constants_of(blob)) text("#define {} ({})", constant, value);
  text("\n#endif");
  return text.str();
}

bool leaves_room_for_basic(const Blob& blob) {
  constexpr int listing_and_variables_end = 0x1000;
  // BASIC cannot stop the KERNAL's interrupt, which works in the upper zero page.
  return blob.start >= listing_and_variables_end && blob.plan.fixed_bytes == 0 &&
         blob.zero_page.last < toolchain::kernal_zero_page;
}

std::string basic_listing(const Blob& blob) {
  constexpr int basic_end = 0xa000;
  Text text;
  int number = 0;
  const auto line = [&](const std::string& statements) { text("{} {}", number += 10, statements); };
  line(fmt::format("if l=0 then l=1:load \"{}\",8,1", lower_case(blob.request.name.substr(0, 16))));
  if (blob.start < basic_end)
    line(fmt::format("poke 55,{}:poke 56,{}:clr", blob.start % 256, blob.start / 256));
  line(fmt::format("sys {}", blob.label("init")));
  const int again = number + 10;
  bool invoked = false;
  std::vector<std::string> scales;  // of the inputs whose elements each have their own
  for (const auto& [suffix, edge, is_input, reu_address, alias] : tensors_of(blob)) {
    if (!is_input && !std::exchange(invoked, true)) line(fmt::format("sys {}", blob.label("invoke")));
    // BASIC's numbers hold 32 bits, and so do the indices in an int64 tensor.
    const graph::Type type = edge.type == graph::Type::int64 ? graph::Type::int32 : edge.type;
    line(fmt::format("s={:.9g}:z={}:w={}", edge.scale == 0 ? 1 : edge.scale, edge.zero_point, size_of(type)));
    line(fmt::format("lo={}:hi={}", lowest(type), highest(type)));
    line(fmt::format("for i=0 to {}:a={}+i*{}", edge.elements() - 1, blob.label(suffix), size_of(edge.type)));
    if (!edge.gains.empty()) line("read s,z");
    for (int i = 0; i < std::ssize(edge.gains); ++i) {
      const std::string pair = fmt::format("{:.9g},{}", edge.element(i).scale, edge.element(i).zero_point);
      if (i % 2 == 0)
        scales.push_back(pair);
      else
        scales.back() += "," + pair;
    }
    line(is_input ? fmt::format("print \"{}\";i;:input x:gosub 9000:next", suffix)
                  : fmt::format("gosub 9100:print \"{}\";i;\"=\";x:next", suffix));
  }
  line(fmt::format("{}goto {}", scales.empty() ? "" : "restore:", again));
  for (const std::string& pairs : scales) line("data " + pairs);
  text.append(R"(9000 rem quantize x and store it at a
9010 q=sgn(x)*int(abs(x)/s+.5)+z
9020 if q<lo then q=lo
9030 if q>hi then q=hi
9040 for b=0 to w-1:h=int(q/256):poke a+b,q-256*h:q=h:next b:return
9100 rem fetch the value at a into x
9110 q=0:for b=w-1 to 0 step -1:q=256*q+peek(a+b):next b
9120 if q>hi then q=q-(hi-lo+1)
9130 x=s*(q-z):return
)");
  return text.str();
}

}  // namespace nnc64::link
