@rem Windows has no exec, which "npm start" uses so that signals reach the app.
@%*
