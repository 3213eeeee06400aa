#include "schemas/export.hpp"

#include "schemas/digest.hpp"
#include "schemas/service.hpp"

#include <filesystem>

namespace troupe {

export_definition export_definition::read(const field& given, const calendar& zone) {
  given.allow({"folder", "every", "action", "where", "from", "mask"});
  export_definition made{given["folder"].text()};
  if (made.folder.empty())
    given["folder"].fail("is empty");
  made.key = "export:" + id_from((std::filesystem::path{made.folder} / "").lexically_normal().string());
  if (given["every"])
    made.every = given["every"].length(100ms, 24h);
  filter::read(given, zone);
  read_period(given, zone);
  made.selection =
      pack_map("action", given["action"].content(), "where", given["where"].content(), "from", given["from"].content());
  made.mask = read_mask(given["mask"]);
  return made;
}

} // namespace troupe
