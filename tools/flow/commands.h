#pragma once

#include "tools/command.h"

extern const Command watch_command, flow_command;
