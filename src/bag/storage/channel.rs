//! Resolves a stored topic's message type and serialization.

use std::sync::Arc;

use crate::messages::{MessageType, Topic, ros1};

#[derive(Clone)]
pub struct BagChannel {
    pub topic: Arc<Topic>,
    /// Set if the messages use ROS 1 serialization and must be converted to CDR.
    pub ros1_type: Option<MessageType>,
}

impl BagChannel {
    /// `serialisation` is `cdr`, `ros1` or an unsupported format.
    pub fn new(name: &str, message_type: &str, serialisation: &str) -> Self {
        let is_ros1 = serialisation == "ros1";
        let message_type =
            if is_ros1 { message_type.replacen('/', "/msg/", 1) } else { message_type.into() };
        // ROS 1's legacy `tf/tfMessage` has the same layout as `tf2_msgs/TFMessage`.
        let current_name = message_type.replace("tf/msg/tfMessage", MessageType::Transforms.name());
        let known = MessageType::from_name(&current_name);
        let ros1_type = known.filter(|&known| is_ros1 && ros1::can_convert(known));
        let topic = match ros1_type {
            Some(known) => Topic::new(name, known),
            None => Topic { name: name.into(), message_type, is_cdr: serialisation == "cdr" },
        };
        Self { topic: topic.into(), ros1_type }
    }
}
