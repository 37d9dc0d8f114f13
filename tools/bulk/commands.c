#include "tools/bulk/commands.h"

const Command *const bulk_commands[] = {&upload_command, &retrieve_command, &scan_command,
                                        &delete_command, &move_command,     NULL};
