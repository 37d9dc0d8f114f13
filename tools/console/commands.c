#include "tools/command.h"

const Command *const console_commands[] = {NULL};
