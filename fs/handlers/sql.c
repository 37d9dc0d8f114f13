#include "fs/control.h"

const NamedHandler sql_handlers[] = {{0}};
