#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <set>

#include "compiler/emit/calls.h"
#include "compiler/emit/parts.h"
#include "compiler/fixed/steps.h"
#include "compiler/support/text.h"

namespace nnc64::emit {
namespace {

// Finer steps of progress are not worth their code.
constexpr int most_progress_stores = 48;

// The buffers that the C reaches by their labels, and sees as arrays of bytes.
std::set<int> buffers_for_c(const plan::Plan& plan) {
  const std::vector<int> states = state_buffers(plan, false);
  std::set<int> buffers(states.begin(), states.end());
  for (size_t step = 0; step < plan.steps.size(); ++step) {
    if (!plan.steps[step].kernel->c) continue;
    for (const int buffer : buffers_of(plan.program.steps[step])) buffers.insert(buffer);
  }
  return buffers;
}

class CWriter {
 public:
  CWriter(const plan::Plan& plan, const Settings& settings)
      : plan_(plan), name_(settings.name), brackets_(has_brackets(plan, settings)), calls_(calls_of(plan)) {}

  std::string write() {
    text_("/* {0}: the order of the layers. Compiled by nnc64. */\n#include \"{0}.h\"", name_);
    declarations();
    c_kernels();
    if (!is_sliced()) text_("\nvolatile uint8_t {}_progress;", name_);
    reset();
    init();
    invoke();
    return text_.str();
  }

 private:
  [[nodiscard]] bool is_sliced() const { return plan_.runtime.slice_cycles > 0; }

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
    if (is_sliced()) declare("abandon");
    if (plan_.target.expansion) text_("ASSEMBLY uint8_t {}_start(void);", name_);
    if (!state_buffers(plan_, true).empty()) declare("reset_reu");
    for (const Call& each : calls_)
      text_("{} void {}_{}(void);", plan_.steps[each.first].kernel->c ? "OWN_SYMBOL" : "ASSEMBLY", name_,
            each.name);
  }

  void c_kernels() {
    const std::set<std::string> labels = labels_for_c(plan_);
    if (!labels.empty()) text_("");
    for (const std::string& label : labels) text_("#define {1} {0}_{1}", name_, label);
    for (const int buffer : buffers_for_c(plan_))
      text_("extern unsigned char {}[];", kernels::buffer_label(buffer));
    for (const Call& each : calls_) {
      const plan::PlannedStep& step = plan_.steps[each.first];
      if (!step.kernel->c) continue;
      text_("\n#define {} {}_{}", step.label, name_, each.name);
      text_.append(step.kernel->c->source);
    }
  }

  // Returns the buffer's line in the list of states, after writing the table that it needs.
  std::string state_entry(int index) {
    const fixed::Buffer& buffer = plan_.program.buffers[index];
    std::string first = "0";
    if (std::ranges::adjacent_find(buffer.contents, std::not_equal_to{}) != buffer.contents.end()) {
      text_.append(fmt::format("\nstatic const uint8_t first_state{}[] = {{", index));
      for (size_t at = 0; at < buffer.contents.size(); ++at) {
        text_.append(fmt::format("{}{},", at % 20 == 0 ? "\n  " : " ", buffer.contents[at]));
      }
      text_("\n}};");
      first = fmt::format("first_state{}", index);
    }
    return fmt::format("  {{{}, {}u, {}, {}}}, /* {} */", kernels::buffer_label(index), buffer.bytes, first,
                       buffer.contents.front(), harmless(buffer.name));
  }

  // One loop serves them all, since cc65 makes over 50 bytes of each.
  void reset_of_ram(const std::vector<int>& buffers) {
    std::vector<std::string> entries;
    entries.reserve(buffers.size());
    for (const int buffer : buffers) entries.push_back(state_entry(buffer));
    text_(R"(
/* A state starts as a copy of `first`, or else with `value` in every byte. */
static const struct state {{
  unsigned char* bytes;
  uint16_t count;
  const uint8_t* first;
  uint8_t value;
}} states[] = {{
{}
}};

static void reset_ram(void) {{
  static const struct state* next;
  static struct state now;
  for (next = states; next != states + {}; ++next) {{
    now = *next;
    while (now.count--) now.bytes[now.count] = now.first ? now.first[now.count] : now.value;
  }}
}})",
          fmt::join(entries, "\n"), entries.size());
  }

  void reset() {
    std::vector<std::string> statements;
    if (const std::vector<int> in_ram = state_buffers(plan_, false); !in_ram.empty()) {
      reset_of_ram(in_ram);
      statements.emplace_back("  reset_ram();");
    }
    if (!state_buffers(plan_, true).empty()) statements.push_back(fmt::format("  {}_reset_reu();", name_));
    if (statements.empty()) return text_("\nvoid {}_reset(void) {{}}", name_);
    text_("\nvoid {}_reset(void) {{", name_);
    bracket("enter");
    for (const std::string& statement : statements) text_("{}", statement);
    bracket("leave");
    text_("}}");
  }

  void init() {
    text_("\nuint8_t {}_init(void) {{", name_);
    if (plan_.target.expansion) {
      text_("  static uint8_t status;");
      bracket("enter");
      text_("  status = {}_start();", name_);
      bracket("leave");
      text_("  if (status != 0) return status;");
    }
    text_("  {}_progress = 0;", name_);
    call("reset");
    text_("  return 0;\n}}");
  }

  [[nodiscard]] int progress() const {
    return static_cast<int>(cycles_so_far_ * (progress_done - 1) / std::max<int64_t>(plan_.cycles, 1));
  }

  void run(const Call& each) {
    const int layer = plan_.program.steps[each.first].layer;
    const std::string& method = plan_.layers[layer].kernel;
    text_("{}{}_{}(); /* {}{}{} */", indent_, name_, each.name, harmless(plan_.program.layers[layer].name),
          method.empty() ? "" : ": ", method);
    for (int step = each.first; step <= each.last; ++step) cycles_so_far_ += plan_.steps[step].cycles;
  }

  // Returns the repeat's last call.
  size_t run_repeat(const fixed::Repeat& repeat, size_t next) {
    const int before = progress();
    text_("  for (turn = 0; turn != {}u; ++turn) {{", repeat.count);
    indent_ = "    ";
    for (; next < calls_.size() && calls_[next].first <= repeat.last; ++next) run(calls_[next]);
    indent_ = "  ";
    text_("    {0}_progress = (uint8_t)({0}_progress + {1});\n  }}", name_,
          (progress() - before) / repeat.count);
    return next - 1;
  }

  void invoke() {
    const std::vector<fixed::Repeat>& repeats = plan_.program.repeats;
    const size_t calls_between_stores = calls_.size() / most_progress_stores + 1;
    text_("\nvoid {}_invoke(void) {{", name_);
    if (!repeats.empty()) text_("  static uint16_t turn;");
    text_("  {}_progress = 0;", name_);
    bracket("enter");
    if (is_sliced()) call("abandon");
    for (size_t next = 0; next < calls_.size(); ++next) {
      if (next > 0 && next % calls_between_stores == 0) text_("  {}_progress = {};", name_, progress());
      const auto repeat = std::ranges::find(repeats, calls_[next].first, &fixed::Repeat::first);
      if (repeat == repeats.end()) {
        run(calls_[next]);
      } else {
        next = run_repeat(*repeat, next);
      }
    }
    bracket("leave");
    text_("  {}_progress = {};\n}}", name_, progress_done);
  }

  const plan::Plan& plan_;
  const std::string& name_;
  bool brackets_;
  std::vector<Call> calls_;
  Text text_;
  std::string indent_ = "  ";
  int64_t cycles_so_far_ = 0;
};

}  // namespace

std::vector<int> state_buffers(const plan::Plan& plan, bool in_reu) {
  std::vector<int> states;
  for (int index = 0; index < std::ssize(plan.program.buffers); ++index) {
    const fixed::Buffer& buffer = plan.program.buffers[index];
    if (buffer.role == fixed::Buffer::Role::state && buffer.is_in_reu == in_reu) states.push_back(index);
  }
  return states;
}

std::set<std::string> labels_for_c(const plan::Plan& plan) {
  std::set<std::string> labels;
  for (const int buffer : buffers_for_c(plan)) labels.insert(kernels::buffer_label(buffer));
  for (const plan::PlannedStep& step : plan.steps) {
    if (const auto& c = step.kernel->c) labels.insert(c->runtime_labels.begin(), c->runtime_labels.end());
  }
  return labels;
}

std::string c_source(const plan::Plan& plan, const Settings& settings) {
  return CWriter(plan, settings).write();
}

}  // namespace nnc64::emit
