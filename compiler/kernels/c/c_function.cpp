#include "compiler/kernels/c/c_function.h"

#include <cstdlib>
#include <utility>

namespace nnc64::kernels::c {

std::string literal(int64_t value) {
  if (value == INT32_MIN) return "(-2147483647L - 1)";
  const std::string digits = fmt::format("{}{}", value, std::abs(value) > INT16_MAX ? "L" : "");
  return value < 0 ? "(" + digits + ")" : digits;
}

const char* type_of(fixed::Element element) {
  switch (element) {
    case fixed::Element::int8: return "int8_t";
    case fixed::Element::uint8: return "uint8_t";
    case fixed::Element::int16: return "int16_t";
    case fixed::Element::uint16: return "uint16_t";
    case fixed::Element::int32: return "int32_t";
    case fixed::Element::int64: break;
  }
  return "uint32_t";
}

void Function::open(std::string_view head) {
  line("{} {{", head);
  ++depth_;
}

void Function::otherwise() {
  --depth_;
  open("} else");
}

void Function::close(size_t blocks) {
  for (size_t i = 0; i < blocks; ++i) {
    --depth_;
    line("}}");
  }
}

std::vector<std::string> Function::open_loops(std::string_view stem, const std::vector<int>& counts) {
  std::vector<std::string> counters;
  for (const int count : counts) {
    const std::string& counter = counters.emplace_back(fmt::format("{}{}", stem, counters.size()));
    declare(count > UINT16_MAX ? "uint32_t" : "uint16_t", counter);
    open(fmt::format("for ({0} = 0; {0} < {1}{2}; ++{0})", counter, count, count > UINT16_MAX ? "UL" : "U"));
  }
  return counters;
}

void Function::declare(std::string_view type, std::string_view name) {
  variables_.insert(fmt::format("  static {} {};\n", type, name));
}

std::string Function::table(std::string_view type, std::string_view role,
                            const std::vector<int64_t>& values) {
  constexpr size_t line_length = 100;
  std::string name = fmt::format("{}_{}", name_, role);
  tables_("static const {} {}[{}U] = {{", type, name, values.size());
  table_entries_ += static_cast<int>(values.size());
  std::string row;
  for (const int64_t value : values) {
    if (row.size() > line_length) tables_(" {}", std::exchange(row, {}));
    row += fmt::format(" {},", std::abs(value) > INT16_MAX ? literal(value) : std::to_string(value));
  }
  tables_(" {}\n}};", row);
  return name;
}

std::string Function::cell(std::string_view name, std::string_view type, int element) {
  runtime_labels_.emplace(name);
  imports_.insert(fmt::format("extern unsigned char {}[];\n", name));
  return fmt::format("((volatile {} *){})[{}]", type, name, element);
}

void Function::call(std::string_view routine) {
  runtime_labels_.emplace(routine);
  imports_.insert(fmt::format("void {}(void);\n", routine));
  line("{}();", routine);
}

CFunction Function::finish(int64_t rough_cycles) const {
  Text text;
  for (const std::string& import : imports_) text.append(import);
  text.append(tables_.str());
  text("void {}(void) {{", name_);
  for (const std::string& variable : variables_) text.append(variable);
  text.append(body_.str());
  text("}}");
  return {text.str(), runtime_labels_, rough_cycles, table_entries_};
}

std::string address(const fixed::Access& access, const std::vector<std::string>& counters,
                    std::string_view more) {
  // Unsigned arithmetic wraps, so negative parts need no care.
  std::string offset = fmt::format("{}U", access.offset & 0xffff);
  for (size_t i = 0; i < counters.size() && i < access.strides.size(); ++i) {
    const int stride = access.strides[i];
    if (stride == 0) continue;
    offset += fmt::format(" {} {}", stride < 0 ? '-' : '+', counters[i]);
    if (std::abs(stride) != 1) offset += fmt::format(" * {}U", std::abs(stride) & 0xffff);
  }
  if (!more.empty()) offset += fmt::format(" + {}", more);
  if (offset.starts_with("0U + ")) offset.erase(0, 5);
  return fmt::format("buffer{} + (uint16_t)({})", access.buffer, offset);
}

std::string element(fixed::Element type, std::string_view address, int half) {
  // Buffers share memory whatever their types, and `volatile` keeps wide accesses in order.
  return fmt::format("(({}{} *)({}))[{}]", size_of(type) > 1 ? "volatile " : "", type_of(type), address,
                     half);
}

}  // namespace nnc64::kernels::c
