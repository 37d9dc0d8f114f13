#include "tools/command.h"

extern const Command console_command, user_command;

const Command *const console_commands[] = {&console_command, &user_command, NULL};
