#include "tools/sql/commands.h"
#include "tools/flow/commands.h"

const Command *const sql_commands[] = {&sql_command, &watch_command, &flow_command, NULL};
