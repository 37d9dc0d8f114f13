#pragma once

#include "tools/command.h"

extern const Command sql_command;
