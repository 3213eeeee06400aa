# Writes OUTPUT, a source file that holds the web console's FILES.
set(entries "")
foreach(path IN LISTS FILES)
  get_filename_component(name ${path} NAME)
  file(READ ${path} bytes HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" escaped "${bytes}")
  string(APPEND entries "      {\"${name}\", \"${escaped}\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include \"runtime/observe/console_files.hpp\"

const std::map<std::string_view, std::string_view>& troupe::console_files() {
  static const std::map<std::string_view, std::string_view> files{
${entries}  };
  return files;
}
")
