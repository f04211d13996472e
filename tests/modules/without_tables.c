// plugin.c again, for other flags. Only a file's own flags come after those that goro adds.
#include "plugin.c" // NOLINT(bugprone-suspicious-include)
