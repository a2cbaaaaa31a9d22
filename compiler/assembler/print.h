#pragma once

// The two printers of an encoded listing, and what they share.

#include <string>

#include "compiler/assembler/listing.h"

namespace nnc64::assembler {

inline constexpr int bytes_per_line = 24;

std::string print_ca65(const Listing& listing);
std::string print_overlays(const Listing& listing);
std::string print_llvm_mos(const Listing& listing);

const std::string& printed_name(const Symbol& symbol);
std::string expression_text(const Listing& listing, NodeId id);
// The same, cut to its low byte unless it plainly is a byte.
std::string byte_text(const Listing& listing, NodeId id);
// In ca65's syntax, with the addressing mode forced wherever ca65 might choose another.
std::string instruction_text(const Listing& listing, const Statement& statement);

std::string block_name(const Listing& listing, Base base);
// A constant, or an address as its block's name and an offset.
std::string value_text(const Listing& listing, Value value, std::string_view prefix = "");
std::string with_comment(std::string_view code, std::string_view comment);

}  // namespace nnc64::assembler
