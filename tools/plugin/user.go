package plugin

import (
	"crypto/rand"
	"strings"
)

// secretName is the model's secret that holds the user's password.
const secretName = "portcullis-login"

// userPrefix begins the name of the model's user. Users belong to the controller, so
// each model has its own, and one model's password reads no other.
func (j *client) userPrefix() string {
	start, _, _ := strings.Cut(j.about.UUID, "-")
	return "portcullis-" + start
}

// users returns those that enable has made for the model: as a rule, none or one.
func (j *client) users() (names []string, err error) {
	all, err := read[[]struct {
		Name string `json:"user-name"`
	}](j, j.inController("users", "--all")...)
	for _, user := range all {
		if strings.HasPrefix(user.Name, j.userPrefix()) {
			names = append(names, user.Name)
		}
	}
	return names, err
}

// secret returns the URI of the secret that enable has made, or "".
func (j *client) secret() (string, error) {
	if !j.hasSecrets() {
		return "", nil
	}
	all, err := read[map[string]struct {
		Name string `json:"name"`
	}](j, j.inModel("secrets")...)
	for id, secret := range all {
		if secret.Name == secretName {
			return "secret:" + id, nil
		}
	}
	return "", err
}

// makeLogin gives the model's user a new password and read access, and returns the options that say so.
// It takes up whatever an earlier run left.
func (j *client) makeLogin() (options, error) {
	user, err := j.makeUser()
	if err != nil {
		return nil, err
	}
	password := rand.Text()
	if _, err := j.change(password+"\n"+password+"\n", j.inController("change-user-password", user)); err != nil {
		return nil, err
	}
	if _, granted := j.about.Users[user]; !granted {
		if _, err := j.change("", j.inController("grant", user, "read", j.about.Name)); err != nil {
			return nil, err
		}
	}
	if !j.hasSecrets() {
		j.call.Warn("this Juju has no user secrets, so whoever can read the model can read the password of %s", user)
		return options{userOption: user, passwordOption: password}, nil
	}
	const content = "password#file=/dev/stdin"
	uri, err := j.secret()
	switch {
	case err != nil:
	case uri != "":
		_, err = j.change(password, j.inModel("update-secret", uri, content))
	default:
		if uri, err = j.change(password, j.inModel("add-secret", secretName, content)); j.dryRun {
			uri = secretName
		}
	}
	return options{userOption: user, secretOption: uri}, err
}

func (j *client) makeUser() (string, error) {
	users, err := j.users()
	if err != nil {
		return "", err
	} else if len(users) > 0 {
		return users[0], nil
	}
	user := j.userPrefix()
	if !j.hasSecrets() { // A Juju as old as that may refuse the name of a user that disable has removed.
		user += "-" + strings.ToLower(rand.Text()[:4])
	}
	_, err = j.change("", j.inController("add-user", user))
	return user, err
}
