#pragma once

#include "tools/command.h"

extern const Command upload_command, retrieve_command, scan_command, delete_command, move_command;
