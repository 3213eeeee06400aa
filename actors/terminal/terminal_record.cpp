#include "actors/terminal/terminal_record.hpp"

namespace troupe {
namespace {

std::optional<std::uint64_t> optional_natural(value packed) {
  return packed.is_nil() ? std::nullopt : std::optional{packed.natural()};
}

} // namespace

void terminal_record::restore(std::string_view state) {
  sequence in{state};
  *this = {std::string{in.take().text()}, optional_natural(in.take()), std::string{in.take().text()},
           optional_natural(in.take())};
}

void terminal_record::save(packer& out) const {
  out.put_all(blob{ledger}, denied_revision, denial_reason, logged_out_of);
}

void terminal_record::apply(std::string_view item) {
  sequence in{item};
  switch (enum_of<item_type>(in.take())) {
  case item_type::ledger: ledger = in.rest(); break;
  case item_type::denial:
    denied_revision = in.take().natural();
    denial_reason = in.take().text();
    break;
  case item_type::login:
    denied_revision.reset();
    logged_out_of.reset();
    ++logins_asked;
    break;
  case item_type::logout: logged_out_of = in.take().natural(); break;
  }
}

} // namespace troupe
