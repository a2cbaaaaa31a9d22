#include <algorithm>
#include <functional>
#include <set>

#include "compiler/emit/parts.h"
#include "compiler/fixed/steps.h"
#include "compiler/plan/sources.h"
#include "compiler/support/text.h"

namespace nnc64::emit {
namespace {

using Role = fixed::Buffer::Role;

constexpr int progress_done = 255;

// Memory that C kernels reach by its label, and see as an array of bytes.
std::set<std::string> memory_for_c(const plan::Plan& plan) {
  std::set<std::string> labels;
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    const kernels::Kernel& kernel = *plan.steps[step].kernel;
    if (kernel.c == std::nullopt) continue;
    if (plan::mentions(kernel, "workspace")) labels.insert("workspace");
    for (const int buffer : fixed::buffers_of(plan.program.steps[step])) {
      if (plan::mentions(kernel, plan::buffer_label(buffer))) labels.insert(plan::buffer_label(buffer));
    }
  }
  return labels;
}

class CWriter {
 public:
  CWriter(const plan::Plan& plan, const Settings& settings)
      : plan_(plan), name_(settings.name), brackets_(has_brackets(plan, settings)) {}

  std::string write() {
    text_("/* {0}: the order of the layers. Compiled by nnc64. */\n#include \"{0}.h\"", name_);
    declarations();
    c_kernels();
    text_("\nvolatile uint8_t {}_progress;", name_);
    reset();
    init();
    invoke();
    return text_.str();
  }

 private:
  void declare(const std::string& function) { text_("ASSEMBLY void {}_{}(void);", name_, function); }

  void call(const std::string& function) { text_("{}{}_{}();", indent_, name_, function); }

  void bracket(const std::string& function) {
    if (brackets_) call(function);
  }

  void declarations() {
    text_(R"(
#ifdef __mos__
#define ASSEMBLY __attribute__((leaf))
#define OWN_SYMBOL __attribute__((noinline, used))
#else
#define ASSEMBLY
#define OWN_SYMBOL
#endif
)");
    if (brackets_) {
      declare("enter");
      declare("leave");
    }
    if (has_start(plan_)) text_("ASSEMBLY uint8_t {}_start(void);", name_);
    for (int index = 0; index < std::ssize(plan_.steps); ++index) {
      const plan::PlannedStep& step = plan_.steps[index];
      if (!step.loads.empty()) declare(fmt::format("load{}", index));
      text_("{} void {}(void);", step.kernel->c == std::nullopt ? "ASSEMBLY" : "OWN_SYMBOL",
            step_symbol(name_, index));
      if (!step.stores.empty()) declare(fmt::format("store{}", index));
    }
  }

  void c_kernels() {
    const std::vector<std::string> labels = labels_for_c(plan_);
    if (!labels.empty()) text_("");
    for (const std::string& label : labels) text_("#define {1} {0}_{1}", name_, label);
    for (const std::string& label : memory_for_c(plan_)) text_("extern unsigned char {}[];", label);
    for (int index = 0; index < std::ssize(plan_.steps); ++index) {
      const plan::PlannedStep& step = plan_.steps[index];
      if (step.kernel->c == std::nullopt) continue;
      text_("\n#define {} {}", step.label, step_symbol(name_, index));
      text_.append(step.kernel->c->source);
    }
  }

  // Returns the statement that resets the buffer, after writing the table that it needs.
  std::string state_reset(int index) {
    const fixed::Buffer& buffer = plan_.program.buffers[index];
    const std::string place =
        fmt::format("{}[{}u + i]", arena_symbol(name_), plan_.layout.offsets[index].value_or(0));
    std::string value = std::to_string(buffer.contents.front());
    if (std::ranges::adjacent_find(buffer.contents, std::not_equal_to{}) != buffer.contents.end()) {
      text_.append(fmt::format("\nstatic const uint8_t first_state{}[] = {{", index));
      for (size_t at = 0; at < buffer.contents.size(); ++at) {
        text_.append(fmt::format("{}{},", at % 20 == 0 ? "\n  " : " ", buffer.contents[at]));
      }
      text_("\n}};");
      value = fmt::format("first_state{}[i]", index);
    }
    return fmt::format("  for (i = 0; i != {}u; ++i) {} = {}; /* {} */", buffer.bytes, place, value,
                       harmless(buffer.name));
  }

  void reset() {
    std::vector<std::string> statements;
    for (int index = 0; index < std::ssize(plan_.program.buffers); ++index) {
      if (plan_.program.buffers[index].role == Role::state) statements.push_back(state_reset(index));
    }
    if (statements.empty()) return text_("\nvoid {}_reset(void) {{}}", name_);
    text_("\nextern uint8_t {}[];\n\nvoid {}_reset(void) {{\n  static uint16_t i;", arena_symbol(name_),
          name_);
    bracket("enter");
    for (const std::string& statement : statements) text_("{}", statement);
    bracket("leave");
    text_("}}");
  }

  void init() {
    text_("\nuint8_t {}_init(void) {{", name_);
    if (has_start(plan_)) {
      text_("  static uint8_t status;");
      call("enter");
      text_("  status = {}_start();", name_);
      call("leave");
    }
    text_("  {}_progress = 0;", name_);
    call("reset");
    text_("  return {};\n}}", has_start(plan_) ? "status" : "0");
  }

  [[nodiscard]] int progress_at(int64_t cycles) const {
    return static_cast<int>(cycles * (progress_done - 1) / std::max<int64_t>(plan_.cycles, 1));
  }

  // Small advances are not worth their code.
  void show_progress() {
    const int progress = progress_at(cycles_so_far_);
    if (progress < progress_shown_ + 4) return;
    text_("  {}_progress = {};", name_, progress);
    progress_shown_ = progress;
  }

  void run_step(int index) {
    const plan::PlannedStep& step = plan_.steps[index];
    const int layer = plan_.program.steps[index].layer;
    if (index == 0 || plan_.program.steps[index - 1].layer != layer) {
      const fixed::Layer& named = plan_.program.layers[layer];
      text_("{}/* op {}: {} */", indent_, named.operator_index, harmless(named.name));
    }
    if (!step.loads.empty()) call(fmt::format("load{}", index));
    text_("{}{}(); /* {} */", indent_, step_symbol(name_, index), step.kernel->method);
    if (!step.stores.empty()) call(fmt::format("store{}", index));
    cycles_so_far_ += step.cycles;
  }

  void run_repeat(const fixed::Repeat& repeat) {
    text_("  for (turn = 0; turn != {}u; ++turn) {{", repeat.count);
    indent_ = "    ";
    for (int index = repeat.first; index <= repeat.last; ++index) run_step(index);
    indent_ = "  ";
    const int advance = (progress_at(cycles_so_far_) - progress_shown_) / repeat.count;
    if (advance > 0) text_("    {0}_progress = (uint8_t)({0}_progress + {1});", name_, advance);
    progress_shown_ += advance * repeat.count;
    text_("  }}");
  }

  void invoke() {
    const std::vector<fixed::Repeat>& repeats = plan_.program.repeats;
    text_("\nvoid {}_invoke(void) {{", name_);
    if (!repeats.empty()) text_("  static uint16_t turn;");
    text_("  {}_progress = 0;", name_);
    bracket("enter");
    for (int index = 0; index < std::ssize(plan_.steps); ++index) {
      show_progress();
      const auto repeat = std::ranges::find(repeats, index, &fixed::Repeat::first);
      if (repeat == repeats.end()) {
        run_step(index);
      } else {
        run_repeat(*repeat);
        index = repeat->last;
      }
    }
    bracket("leave");
    text_("  {}_progress = {};\n}}", name_, progress_done);
  }

  const plan::Plan& plan_;
  const std::string& name_;
  bool brackets_;
  Text text_;
  std::string indent_ = "  ";
  int64_t cycles_so_far_ = 0;
  int progress_shown_ = 0;
};

}  // namespace

std::vector<std::string> labels_for_c(const plan::Plan& plan) {
  std::set<std::string> labels = memory_for_c(plan);
  for (const plan::PlannedStep& step : plan.steps) {
    for (const std::string& label : plan::runtime_labels(*step.kernel)) labels.insert(label);
  }
  return {labels.begin(), labels.end()};
}

std::string c_source(const plan::Plan& plan, const Settings& settings) {
  return CWriter(plan, settings).write();
}

}  // namespace nnc64::emit
