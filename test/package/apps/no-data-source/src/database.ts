export const databaseModules = [];
