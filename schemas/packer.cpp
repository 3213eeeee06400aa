#include "schemas/packer.hpp"

#include <msgpack/pack.hpp>

#include <cmath>

namespace troupe {
namespace {

class encoder {
public:
  explicit encoder(std::string& bytes) : bytes_{bytes} {}
  msgpack::packer<encoder>* operator->() { return &packer_; }

  void write(const char* data, std::size_t size) {
    if (size == 1)
      bytes_.push_back(*data);
    else
      bytes_.append(data, size);
  }

private:
  std::string& bytes_;
  msgpack::packer<encoder> packer_{*this};
};

std::uint32_t length(std::size_t size) { return static_cast<std::uint32_t>(size); }

} // namespace

packer& packer::list(std::size_t items) {
  encoder { bytes_ } -> pack_array(length(items));
  return *this;
}

packer& packer::map(std::size_t members) {
  encoder { bytes_ } -> pack_map(length(members));
  return *this;
}

packer& packer::extension(std::int8_t subtype, std::string_view body) {
  encoder { bytes_ } -> pack_ext(body.size(), subtype);
  return put(raw{body});
}

packer& packer::put(std::nullopt_t) {
  encoder { bytes_ } -> pack_nil();
  return *this;
}

packer& packer::put(std::string_view text) {
  encoder { bytes_ } -> pack_str(length(text.size()));
  return put(raw{text});
}

packer& packer::put(blob binary) {
  encoder { bytes_ } -> pack_bin(length(binary.bytes.size()));
  return put(raw{binary.bytes});
}

packer& packer::put(double real) {
  // msgpack-c packs a whole double as an integer, which would change an average's type with its value.
  const std::uint64_t bits = htobe64(std::bit_cast<std::uint64_t>(real));
  bytes_.push_back('\xcb');
  return put(raw{{reinterpret_cast<const char*>(&bits), sizeof bits}});
}

packer& packer::put(number exact) {
  if (exact >= -0x1p63L && exact < 0x1p64L && exact == std::floor(exact))
    return exact < 0 ? put(static_cast<std::int64_t>(exact)) : put(static_cast<std::uint64_t>(exact));
  return put(static_cast<double>(exact));
}

packer& packer::put_boolean(bool truth) {
  if (truth)
    encoder { bytes_ } -> pack_true();
  else
    encoder { bytes_ } -> pack_false();
  return *this;
}

packer& packer::put_signed(std::int64_t whole) {
  encoder { bytes_ } -> pack_int64(whole);
  return *this;
}

packer& packer::put_unsigned(std::uint64_t whole) {
  encoder { bytes_ } -> pack_uint64(whole);
  return *this;
}

} // namespace troupe
