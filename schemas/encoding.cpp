#include "schemas/encoding.hpp"

#include "schemas/text.hpp"

#include <iconv.h>

#include <memory>

namespace troupe {

transcoder::transcoder(const std::string& from, const std::string& to) {
  if (iconv_t opened = iconv_open(to.c_str(), from.c_str()); std::bit_cast<std::intptr_t>(opened) != -1)
    converter_ = {opened, iconv_close};
}

bool transcoder::convert(std::string_view& text, std::string& out) {
  const std::size_t start = out.size();
  out.resize(start + 4 * text.size() + 16);
  char* in = const_cast<char*>(text.data());
  char* next = &out[start];
  std::size_t in_left = text.size();
  std::size_t out_left = out.size() - start;
  bool is_exact = true;
  while (in_left > 0 && iconv(converter_.get(), &in, &in_left, &next, &out_left) == static_cast<std::size_t>(-1) &&
         errno == EILSEQ) {
    is_exact = false;
    *next++ = '\xff';
    --out_left;
    ++in;
    --in_left;
  }
  out.resize(out.size() - out_left);
  text.remove_prefix(text.size() - in_left);
  return is_exact;
}

std::optional<std::string> transcode(std::string_view text, const std::string& from, const std::string& to) {
  // Each holds tens of kilobytes, and takes microseconds to open.
  thread_local std::map<std::pair<std::string, std::string>, transcoder> converters;
  transcoder& converter = converters.try_emplace({from, to}, from, to).first->second;
  std::string converted;
  if (converter.is_known() && converter.convert(text, converted) && text.empty())
    return converted;
  converters.erase({from, to});
  return std::nullopt;
}

std::string read_encoding(const field& given) {
  std::string name = given.id();
  if (name.find('/') != std::string::npos || !transcoder{name, utf8}.is_known())
    given.fail(fmt::format("unknown encoding {}; use a name that `iconv -l` lists, such as GBK", in_quotes(name)));
  return name;
}

} // namespace troupe
