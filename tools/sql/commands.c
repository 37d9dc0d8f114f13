#include "tools/command.h"

const Command *const sql_commands[] = {NULL};
