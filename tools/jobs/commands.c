#include "tools/command.h"

const Command *const jobs_commands[] = {NULL};
