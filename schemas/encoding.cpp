#include "schemas/encoding.hpp"

#include "schemas/text.hpp"
#include <iconv.h>
#include <memory>

namespace troupe {

std::optional<std::string> transcode(std::string_view text, const std::string& from, const std::string& to) {
  // Each holds tens of kilobytes, and takes microseconds to open.
  thread_local std::map<std::pair<std::string, std::string>, std::shared_ptr<void>> converters;
  std::shared_ptr<void>& converter = converters[{from, to}];
  if (!converter) {
    iconv_t opened = iconv_open(to.c_str(), from.c_str());
    if (std::bit_cast<std::intptr_t>(opened) == -1)
      return std::nullopt;
    converter = {opened, iconv_close};
  }
  std::string converted(4 * text.size() + 16, '\0');
  char* in = const_cast<char*>(text.data());
  char* out = converted.data();
  std::size_t in_left = text.size();
  std::size_t out_left = converted.size();
  const bool is_exact = text.empty() || iconv(converter.get(), &in, &in_left, &out, &out_left) == 0;
  iconv(converter.get(), nullptr, nullptr, &out, &out_left);
  converted.resize(converted.size() - out_left);
  return is_exact ? std::optional{std::move(converted)} : std::nullopt;
}

std::string read_encoding(const field& given) {
  std::string name = given.id();
  if (name.find('/') != std::string::npos || !transcode("", name, utf8))
    given.fail(fmt::format("unknown encoding {}; use a name that `iconv -l` lists, such as GBK", in_quotes(name)));
  return name;
}

} // namespace troupe
