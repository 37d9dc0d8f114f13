#include "tools/command.h"

const Command *const bulk_commands[] = {NULL};
