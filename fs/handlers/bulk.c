#include "fs/control.h"

const NamedHandler bulk_handlers[] = {{0}};
