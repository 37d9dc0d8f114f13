#include "tools/command.h"

const Command *const load_commands[] = {NULL};
