#include "schemas/alerts.hpp"

#include "schemas/terminal.hpp"

namespace troupe {

alert_settings alert_settings::read(const field& given) {
  given.allow({"send", "keep", "max_age", "every", "off", "volume", "slow", "sink_lag", "copy_lag", "quota", "login",
               "batch_late"});
  alert_settings made;
  if (given["every"])
    made.every = given["every"].length(100ms, 10min);
  for (const field& each : given["off"].one_or_many())
    made.off.set(each.choice("alert", alert_names));
  if (given["volume"])
    made.volume = static_cast<double>(given["volume"].real(1.1L, 1000));
  made.quota = read_percent(given["quota"], made.quota);
  for (const auto& [key, limit] : {std::pair{"slow", &made.slow},
                                   {"sink_lag", &made.sink_lag},
                                   {"copy_lag", &made.copy_lag},
                                   {"login", &made.login},
                                   {"batch_late", &made.batch_late}})
    if (given[key])
      *limit = given[key].length(0ms, 24h * 366);
  return made;
}

} // namespace troupe
