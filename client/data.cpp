#include "client/trusted.hpp"
#include "schemas/framer.hpp"
#include "schemas/json.hpp"
#include "schemas/packer.hpp"

namespace troupe::client {
namespace {

static_assert(static_cast<int>(code::outcome_unknown) == static_cast<int>(error_code::outcome_unknown));

template <class Entries>
data map_of(const Entries& entries) {
  packer out;
  out.map(entries.size());
  for (const data::entry& each : entries)
    out.put_all(each.key, raw{each.content.packed()});
  return trusted::data_of(out.take());
}

} // namespace

data trusted::data_of(std::string packed) {
  data made;
  made.bytes_ = std::make_shared<const std::string>(std::move(packed));
  made.packed_ = *made.bytes_;
  return made;
}

failure trusted::failure_of(const error& reason) {
  return {static_cast<code>(reason.code), reason.message, reason.details.empty() ? data{} : data_of(reason.details)};
}

failure::failure(client::code reason, const std::string& message, data details)
    : std::runtime_error{fmt::format("{}: {}", name_of(static_cast<error_code>(reason)), message)}, code_{reason},
      details_{std::move(details)} {}

data::data(std::string_view text) : data(trusted::data_of(pack(text))) {}
data::data(std::initializer_list<entry> entries) : data(map_of(entries)) {}

data data::from_number(bool truth) { return trusted::data_of(pack(truth)); }
data data::from_number(double real) { return trusted::data_of(pack(real)); }
data data::from_number(std::int64_t whole) { return trusted::data_of(pack(whole)); }
data data::from_number(std::uint64_t whole) { return trusted::data_of(pack(whole)); }
data data::map(const std::vector<entry>& entries) { return map_of(entries); }

data data::list(const std::vector<data>& items) {
  packer out;
  out.list(items.size());
  for (const data& item : items)
    out.put(raw{item.packed_});
  return trusted::data_of(out.take());
}

data data::from_json(std::string_view json) {
  return publicly([&] { return trusted::data_of(troupe::from_json(json)); });
}

data data::from_packed(std::string packed) {
  const result<std::size_t> size = framer{gib}.measure(packed);
  if (!size)
    throw trusted::failure_of(size.error());
  if (*size == 0 || *size != packed.size())
    throw failure{code::bad_request, "expected one whole MessagePack value"};
  return trusted::data_of(std::move(packed));
}

data data::part(std::string_view packed) const {
  data made = *this;
  made.packed_ = packed;
  return made;
}

bool data::is_nil() const { return value{packed_}.is_nil(); }
bool data::boolean() const { return value{packed_}.boolean(); }
std::int64_t data::integer() const { return value{packed_}.integer(); }
double data::number() const { return static_cast<double>(value{packed_}.number()); }
std::string data::text() const { return std::string{value{packed_}.text()}; }
std::size_t data::size() const { return value{packed_}.size(); }
data data::operator[](std::string_view key) const { return part(value{packed_}[key].packed()); }
data data::operator[](std::size_t index) const { return part(value{packed_}.item(index).packed()); }
std::string data::json() const { return to_json(value{packed_}); }

std::vector<data> data::items() const {
  std::vector<data> all;
  for (const value item : value{packed_}.items())
    all.push_back(part(item.packed()));
  return all;
}

std::vector<data::entry> data::entries() const {
  std::vector<entry> all;
  for (const auto [key, content] : value{packed_}.members())
    all.emplace_back(text_of(key), part(content.packed()));
  return all;
}

} // namespace troupe::client
