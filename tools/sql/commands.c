#include "tools/flow/commands.h"

const Command *const sql_commands[] = {&watch_command, &flow_command, NULL};
