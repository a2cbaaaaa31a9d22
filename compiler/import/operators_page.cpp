#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "compiler/import/import.h"
#include "compiler/import/limits.h"
#include "compiler/import/rules.h"
#include "compiler/support/text.h"

namespace nnc64::import {
namespace {

constexpr std::string_view introduction = R"(# Supported operators

<!-- Made from compiler/import. To renew it: NNC64_UPDATE_DOCS=1 build/tests/import/test_import -->

nnc64 compiles a model if it keeps every rule on this page, and otherwise lists each breach with its fix.
`nnc64 inspect MODEL` gives the same list. [Exporting](exporting.md) shows how to make such a model.

Inputs broadcast, convolutions take groups, and every operator takes a batch. The bias of a convolution or
FULLY_CONNECTED is optional. An operator whose inputs are all constant is folded at compile time, unless it is
a pool or has weights or a matrix product; so is int32 arithmetic on shapes. Folded operators cost nothing.

Operators that only move elements, from RESHAPE to SELECT_V2, also move bools, and floats on their way to a
QUANTIZE. int4 weights and the tables of TFLM_DECODE are unpacked at compile time. CALL_ONCE, VAR_HANDLE,
READ_VARIABLE and ASSIGN_VARIABLE give a model [state](state.md).

## Operators
)";

// Adds the operators' table, and returns the rules in the order of their numbers.
std::vector<const Rule*> add_operators(Text& page) {
  std::vector<const Rule*> numbered;
  page("| Operator | Types | Rules |\n|---|---|---|");
  for (const Definition& definition : definitions()) {
    std::vector<std::string> forms;
    for (const Form& form : definition.forms) forms.push_back(definition.describe(form));
    if (definition.opcode == Opcode::cast)
      forms = {"bool, or any of int8, int16, int32 and float32, to any of those four"};
    if (forms.empty() || definition.opcode == Opcode::shape) forms = {"folded only"};
    std::vector<ptrdiff_t> numbers;
    for (const Rule* rule : definition.rules) {
      if (std::ranges::count(numbered, rule) == 0) numbered.push_back(rule);
      numbers.push_back(1 + std::ranges::find(numbered, rule) - numbered.begin());
    }
    std::ranges::sort(numbers);
    page("| {} | {} | {} |", name_of(definition.opcode), fmt::join(forms, "; "), fmt::join(numbers, ", "));
  }
  return numbered;
}

}  // namespace

std::string operators_page() {
  Text page;
  page("{}", introduction);
  const std::vector<const Rule*> numbered = add_operators(page);
  page("\n## Rules for single operators\n");
  for (size_t i = 0; i < numbered.size(); ++i) {
    page("{}. {}{}", i + 1, numbered[i]->stage == Rule::Stage::warning ? "A warning only. " : "",
         numbered[i]->statement);
  }
  page("\n## Rules for every model\n");
  for (const Rule* rule : rule::general()) page("- {}", rule->statement);
  page(
      "\n## Limits\n\nA model past one of these is refused as it is read. One within them must still fit the "
      "C64's memory.\n");
  page("| At most | Of |\n|---:|---|\n| {} | bytes in the file |", largest_file_bytes);
  for (const Limit& limit : limit::all) page("| {} | {} |", limit.most, limit.what);
  return page.str();
}

}  // namespace nnc64::import
